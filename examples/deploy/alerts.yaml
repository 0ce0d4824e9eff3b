# Prometheus alert rules. docs/runbook.md has a section for each.
# Each links to its page of the dashboard: replace http://127.0.0.1:8081/ with its address.
#
# Every process reports the same backlog, so rules take the max and not the sum. They
# look back 5 minutes, so that one failed scrape neither ends an alert nor restarts it.
groups:
  - name: sekali
    rules:
      - alert: SekaliConflict
        expr: max by (job, kind) (last_over_time(sekali_backlog{state="conflict"}[5m])) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} are in conflict with the provider's records"
          dashboard: "http://127.0.0.1:8081/search?status=conflict&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliRecovery
        expr: max by (job) (last_over_time(sekali_recovery[5m])) > 0
        labels: {severity: page}
        annotations:
          summary: The database may have lost operations, so each key is looked up before it is sent
          dashboard: "http://127.0.0.1:8081/"

      - alert: SekaliReversal
        expr: sum by (job, kind) (increase(sekali_reversals_total[30m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Money came back from a committed operation of kind {{ $labels.kind }}"
          dashboard: "http://127.0.0.1:8081/search?status=reversed&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliOverdue
        expr: max by (job, kind) (last_over_time(sekali_backlog{state="overdue"}[5m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} are overdue"
          dashboard: "http://127.0.0.1:8081/search?status=overdue&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliOutcomeUnknown
        expr: max by (job, kind) (last_over_time(sekali_backlog_oldest_seconds{state="unknown"}[5m])) > 900
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A call of kind {{ $labels.kind }} has an unknown outcome after {{ $value | humanizeDuration }}"
          dashboard: "http://127.0.0.1:8081/search?status=unknown&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliQueueStuck
        expr: max by (job, kind) (last_over_time(sekali_backlog_oldest_seconds{state="queued"}[5m])) > 900
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "An operation of kind {{ $labels.kind }} is still queued after {{ $value | humanizeDuration }}"
          dashboard: "http://127.0.0.1:8081/search?status=queued&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliHookOwed
        expr: max by (job, kind) (last_over_time(sekali_backlog_oldest_seconds{state="owes-hook"}[5m])) > 600
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "An operation of kind {{ $labels.kind }} still owes a hook after {{ $value | humanizeDuration }}"
          dashboard: "http://127.0.0.1:8081/search?status=owes+a+hook&kind={{ $labels.kind | urlquery }}"

      # Checks have been due all along, and their number has never fallen.
      - alert: SekaliReconcilerStalled
        expr: max by (job, kind) (min_over_time(sekali_checks_due[10m]) > 0 and resets(sekali_checks_due[10m]) == 0)
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "No reconciler takes the checks of kind {{ $labels.kind }}"
          dashboard: "http://127.0.0.1:8081/search?status=unresolved&kind={{ $labels.kind | urlquery }}"

      # A breaker stays half-open while nobody calls, so calls have to be failing too.
      - alert: SekaliBreakerOpen
        expr: >-
          sum by (job, kind) (sekali_breakers{state!="closed"}) > 0
          and sum by (job, kind) (rate(sekali_verdicts_total{step=~"prepare|call", verdict=~"unknown|no-effect"}[2m])) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Calls of kind {{ $labels.kind }} fail, and a breaker refuses more"
          dashboard: "http://127.0.0.1:8081/search?window=1h&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliUnclearCalls
        expr: >-
          sum by (job, kind) (rate(sekali_verdicts_total{step="call", verdict="unknown"}[10m]))
          / sum by (job, kind) (rate(sekali_verdicts_total{step="call"}[10m])) > 0.05
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of kind {{ $labels.kind }} end without a clear answer"
          dashboard: "http://127.0.0.1:8081/search?status=unknown&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliMismatches
        expr: sum by (job, kind) (increase(sekali_requests_total{outcome="mismatch"}[30m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "A client used a key of kind {{ $labels.kind }} for two different requests"
          dashboard: "http://127.0.0.1:8081/search?window=1h&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliCannotDecrypt
        expr: sum by (job, kind) (increase(sekali_requests_total{outcome="unreadable"}[10m])) > 0
        labels: {severity: page}
        annotations:
          summary: "A process cannot decrypt operations of kind {{ $labels.kind }}"
          dashboard: "http://127.0.0.1:8081/search?window=1h&kind={{ $labels.kind | urlquery }}"

      - alert: SekaliRequestsFailing
        expr: >-
          sum by (job, kind) (rate(sekali_requests_total{method!="local", outcome="error"}[5m]))
          / sum by (job, kind) (rate(sekali_requests_total{method!="local"}[5m])) > 0.05
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of kind {{ $labels.kind }} cannot reach their record"
          dashboard: "http://127.0.0.1:8081/"

      # While either of these two fires, the alerts on the backlog are blind.
      - alert: SekaliBacklogUnreadable
        expr: max by (job) (sekali_backlog_readable) == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No process can read the backlog from the database
          dashboard: "http://127.0.0.1:8081/"

      - alert: SekaliNotScraped
        expr: absent(sekali_backlog_readable)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No sekali process is being scraped
          dashboard: "http://127.0.0.1:8081/"
