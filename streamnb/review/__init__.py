"""What moderators are shown: the queue, the sources, the dashboard and its alarms."""
