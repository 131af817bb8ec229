# Prometheus alert rules. They expect the scrape job to be named twodoors.
groups:
  - name: twodoors
    rules:
      - alert: TwodoorsDown
        expr: up{job="twodoors"} == 0 or absent(up{job="twodoors"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot be scraped. Check the process, and that its metrics key is valid.
      - alert: TwodoorsDatabaseOutOfReach
        expr: twodoors_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database. Visitors get the control."
      - alert: TwodoorsServingFallbacks
        expr: >-
          sum by (job) (rate(twodoors_decisions_total{reason="fallback"}[5m]))
          / sum by (job) (rate(twodoors_decisions_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of visitors get the control uncounted. The database is slow or the queue is full.
      - alert: TwodoorsRewardsFailing
        expr: sum by (job) (rate(twodoors_rewards_total{status="failed"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Rewards are answered with 5xx. Those that are not sent again are lost.
      - alert: TwodoorsRewardsRefused
        expr: >-
          sum by (job) (rate(twodoors_rewards_total{status=~"refused|late"}[15m]))
          / sum by (job) (rate(twodoors_rewards_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of rewards are refused or late. Check the callers, their keys and the reward window.
      - alert: TwodoorsInternalErrors
        expr: >-
          increase(twodoors_requests_total{status="500"}[10m]) > 0
          or (twodoors_requests_total{status="500"} unless twodoors_requests_total{status="500"} offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} failed with 500. The log has the stack."
      - alert: TwodoorsSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (job, le) (rate(twodoors_request_seconds_bucket{route="/choose"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One choose in a hundred takes over 250 ms. Check the database's disk, or add replicas.
      - alert: TwodoorsOverloaded
        expr: twodoors_queue_depth > 5000 or rate(twodoors_shed_total{cause="overloaded"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has more work than it can take. Add replicas or limit keyless callers."
      - alert: TwodoorsSettlingBehind
        expr: twodoors_settling_lag_seconds > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Verdicts are over a minute behind. Serving and rewards are not affected.
