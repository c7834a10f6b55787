# Alert rules for Prometheus: see docs/operations.md. Fit the thresholds to your traffic and your moderators.
#
# Scrape all processes of one service under one job, whose name begins with "streamnb". On Kafka every labeler
# has the whole queue, so rules take the max of such gauges. Each event is counted by one process, so rules
# take the sum of counters.
groups:
  - name: streamnb-moderation
    rules:
      - alert: StreamnbQueueDeep
        expr: max by (job) (sum without (kind) (streamnb_queue_depth{kind!="audit"})) > 500
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            The review queue is long.
            Add moderators, lower --review-share, or revoke a source that floods it with reports.

      - alert: StreamnbQueueOld
        expr: max by (job) (streamnb_queue_oldest_seconds{kind=~"uncertain|reported"}) > 24 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited for a moderator for over a day. Work through the review queue.

      - alert: StreamnbWaveWaiting
        expr: max by (job) (streamnb_queue_oldest_seconds{kind="wave"}) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A wave has been held for over 15 minutes. Label it at the top of the review queue.

      - alert: StreamnbManyWaves
        expr: max by (job) (streamnb_open_waves) > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Many waves are under way at once.
            Look at them on the review page, and limit sign-ups if it is an attack.

      - alert: StreamnbHoldsTimedOut
        expr: sum by (job) (increase(streamnb_holds_timed_out_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Held messages were decided without a moderator.
            Work through the review queue, or raise --hold-hours.

      - alert: StreamnbManyRevisions
        expr: sum by (job) (increase(streamnb_revisions_total[15m])) > 1000
        labels: {severity: warning}
        annotations:
          summary: >-
            Many verdicts have changed.
            Check the latest labels and rules, and revoke any that are wrong.

      - alert: StreamnbRevisionsSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(streamnb_revision_delay_seconds_bucket[15m]))) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Revisions come over a minute after their cause.
            Look for a long job, a slow disk or a lack of CPU.

  - name: streamnb-server
    rules:
      - alert: StreamnbDown
        expr: up{job=~"streamnb.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The process cannot be scraped.
            Check that it runs, and that Prometheus has its token and an allowed host name.

      - alert: StreamnbLearningStopped
        expr: streamnb_learning_stopped == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The file cannot be written, so labels are refused.
            Free some disk space; the log has the error.

      - alert: StreamnbCheckpointOld
        expr: streamnb_checkpoint_age_seconds > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Checkpoints are not being written, so the next start will be slow.
            Check the disk and the log.

      - alert: StreamnbAutopilotAlarm
        expr: max by (job) (streamnb_autopilot_alarms) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The autopilot has stopped trusting its scores, and lets more through.
            Check recent ham labels, and revoke wrong ones.

  - name: streamnb-kafka
    rules:
      - alert: StreamnbKafkaDown
        expr: streamnb_kafka_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            Kafka does not answer this process.
            Check the brokers and the network; /v1/status has the error.

      - alert: StreamnbKafkaStalled
        expr: streamnb_kafka_stalled == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A job keeps failing although Kafka answers. /readyz says which, and why.

      - alert: StreamnbNoActiveLabeler
        expr: sum by (job) (streamnb_active_labeler) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            No labeler is active, so nothing is learned or revised.
            Start one, or read the log of the one that runs.

      - alert: StreamnbConsumerLagGrowing
        expr: max by (job, topic) (streamnb_consumer_lag > 100 and deriv(streamnb_consumer_lag[10m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Records come faster than they are read.
            For messages, add scorers; for feedback, check the labeler.

      - alert: StreamnbLabelLagGrowing
        expr: streamnb_label_lag > 10 and deriv(streamnb_label_lag[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            This replica is falling behind the label log.
            Look for a long job in /v1/status, a slow disk or a lack of CPU.

      - alert: StreamnbRecordsSkipped
        expr: sum by (job, topic) (increase(streamnb_skipped_records_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Records expired before they were read. Send them again, and raise the topic's retention.

      - alert: StreamnbRecordsUnrouted
        expr: sum by (job) (increase(streamnb_unrouted_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Records or revisions could not be put on their route.
            Read the log, and check the size limit of the route's topic.

      - alert: StreamnbDeadLetters
        expr: sum by (job) (increase(streamnb_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Bad records were set aside.
            Read why with streamnb tail --dead-letters, and fix their producer.

      - alert: StreamnbShorteningFailed
        expr: streamnb_shortening_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The label log cannot be shortened, so erased text stays in it.
            Check the labeler's log, and its Delete permission on that topic.
