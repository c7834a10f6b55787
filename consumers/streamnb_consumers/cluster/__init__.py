"""What streamnb keeps on a cluster, and how to reach it: settings, topics, groups and replicas' status."""
