# For "promtool test rules". Each series has a sample a minute.
rule_files: [alerts.yaml]
tests:
  - name: a flag counts once however many report it, outlasts a failed read, and ends at zero
    interval: 1m
    input_series:
      - series: 'sekali_backlog{job="sekali", kind="charge", state="conflict", instance="a"}'
        values: 0 2 2 stale _ 2 0 0
      - series: 'sekali_backlog{job="sekali", kind="charge", state="conflict", instance="b"}'
        values: 0 2 2 stale _ 2 0 0
      - series: 'sekali_backlog{job="sekali", kind="charge", state="overdue"}'
        values: 0 0 0 0 0 0 0 3
    alert_rule_test:
      - {eval_time: 0m, alertname: SekaliConflict}
      - eval_time: 1m
        alertname: SekaliConflict
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "2 of kind charge are in conflict with the provider's records"
              dashboard: "http://127.0.0.1:8081/search?status=conflict&kind=charge"
      - eval_time: 4m
        alertname: SekaliConflict
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "2 of kind charge are in conflict with the provider's records"
              dashboard: "http://127.0.0.1:8081/search?status=conflict&kind=charge"
      - {eval_time: 6m, alertname: SekaliConflict}
      - {eval_time: 6m, alertname: SekaliOverdue}
      - eval_time: 7m
        alertname: SekaliOverdue
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: ticket}
            exp_annotations:
              summary: "3 of kind charge are overdue"
              dashboard: "http://127.0.0.1:8081/search?status=overdue&kind=charge"

  - name: old work alerts until it drains, and a pending payment may wait
    interval: 1m
    input_series:
      - series: 'sekali_backlog_oldest_seconds{job="sekali", kind="charge", state="unknown"}'
        values: 0+60x30 0
      - series: 'sekali_backlog_oldest_seconds{job="sekali", kind="charge", state="queued"}'
        values: 0+60x30 0
      - series: 'sekali_backlog_oldest_seconds{job="sekali", kind="charge", state="owes-hook"}'
        values: 0+60x30 0
      - series: 'sekali_backlog_oldest_seconds{job="sekali", kind="transfer", state="pending"}'
        values: 86400+60x31
    alert_rule_test:
      - {eval_time: 15m, alertname: SekaliHookOwed}
      - eval_time: 16m
        alertname: SekaliHookOwed
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "An operation of kind charge still owes a hook after 16m 0s"
              dashboard: "http://127.0.0.1:8081/search?status=owes+a+hook&kind=charge"
      - {eval_time: 20m, alertname: SekaliOutcomeUnknown}
      - eval_time: 21m
        alertname: SekaliOutcomeUnknown
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "A call of kind charge has an unknown outcome after 21m 0s"
              dashboard: "http://127.0.0.1:8081/search?status=unknown&kind=charge"
      - {eval_time: 20m, alertname: SekaliQueueStuck}
      - eval_time: 21m
        alertname: SekaliQueueStuck
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: ticket}
            exp_annotations:
              summary: "An operation of kind charge is still queued after 21m 0s"
              dashboard: "http://127.0.0.1:8081/search?status=queued&kind=charge"
      - {eval_time: 31m, alertname: SekaliHookOwed}
      - {eval_time: 31m, alertname: SekaliOutcomeUnknown}
      - {eval_time: 31m, alertname: SekaliQueueStuck}

  - name: a reconciler that takes nothing is stalled, and one that is busy, idle or run by cron is not
    interval: 1m
    input_series:
      - series: 'sekali_checks_due{job="sekali", kind="charge"}'
        values: 0x4 1+1x25 0
      - series: 'sekali_checks_due{job="sekali", kind="busy"}'
        values: 9 7 8 9 9 7 8 9 9 7 8 9 9 7 8 9 9 7 8 9 9 7 8 9 9 7 8 9 9 7 8 9
      - series: 'sekali_checks_due{job="sekali", kind="idle"}'
        values: 0x31
      - series: 'sekali_checks_due{job="sekali", kind="cron"}'
        values: 1+1x4 1+1x4 1+1x4 1+1x4 1+1x4 1+1x4 1+1x4
    alert_rule_test:
      - {eval_time: 20m, alertname: SekaliReconcilerStalled}
      - eval_time: 30m
        alertname: SekaliReconcilerStalled
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "No reconciler takes the checks of kind charge"
              dashboard: "http://127.0.0.1:8081/search?status=unresolved&kind=charge"
      - {eval_time: 31m, alertname: SekaliReconcilerStalled}

  - name: a breaker alerts while calls fail, and not once nobody calls
    interval: 1m
    input_series:
      - series: 'sekali_breakers{job="sekali", kind="charge", state="open"}'
        values: 1 0 1 0 1 0 1 0x10
      - series: 'sekali_breakers{job="sekali", kind="charge", state="half-open"}'
        values: 0 1 0 1 0 1 0 1x10
      - series: 'sekali_verdicts_total{job="sekali", kind="charge", step="call", verdict="no-effect"}'
        values: 0+12x8 96x8
    alert_rule_test:
      - {eval_time: 4m, alertname: SekaliBreakerOpen}
      - eval_time: 8m
        alertname: SekaliBreakerOpen
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "Calls of kind charge fail, and a breaker refuses more"
              dashboard: "http://127.0.0.1:8081/search?window=1h&kind=charge"
      - {eval_time: 12m, alertname: SekaliBreakerOpen}

  - name: unclear calls alert by their share, and one does not
    interval: 1m
    input_series:
      - series: 'sekali_verdicts_total{job="sekali", kind="charge", step="call", verdict="unknown"}'
        values: 0+10x30
      - series: 'sekali_verdicts_total{job="sekali", kind="charge", step="call", verdict="succeeded"}'
        values: 0+90x30
      - series: 'sekali_verdicts_total{job="sekali", kind="quiet", step="call", verdict="unknown"}'
        values: 0x11 1x18
    alert_rule_test:
      - {eval_time: 10m, alertname: SekaliUnclearCalls}
      - eval_time: 20m
        alertname: SekaliUnclearCalls
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: ticket}
            exp_annotations:
              summary: "10% of the calls of kind charge end without a clear answer"
              dashboard: "http://127.0.0.1:8081/search?status=unknown&kind=charge"

  - name: a recovery alerts while any process reports it, and one reversal alerts
    interval: 1m
    input_series:
      - series: 'sekali_recovery{job="sekali", instance="a"}'
        values: 0 1 1 0
      - series: 'sekali_recovery{job="sekali", instance="b"}'
        values: 0 0 1 0
      - series: 'sekali_reversals_total{job="sekali", kind="payout"}'
        values: 0 0 1x40
    alert_rule_test:
      - {eval_time: 0m, alertname: SekaliRecovery}
      - eval_time: 1m
        alertname: SekaliRecovery
        exp_alerts:
          - exp_labels: {job: sekali, severity: page}
            exp_annotations:
              summary: "The database may have lost operations, so each key is looked up before it is sent"
              dashboard: "http://127.0.0.1:8081/"
      - {eval_time: 3m, alertname: SekaliRecovery}
      - {eval_time: 1m, alertname: SekaliReversal}
      - eval_time: 2m
        alertname: SekaliReversal
        exp_alerts:
          - exp_labels: {job: sekali, kind: payout, severity: ticket}
            exp_annotations:
              summary: "Money came back from a committed operation of kind payout"
              dashboard: "http://127.0.0.1:8081/search?status=reversed&kind=payout"
      - {eval_time: 35m, alertname: SekaliReversal}

  - name: one mismatch alerts
    interval: 1m
    input_series:
      - series: 'sekali_requests_total{job="sekali", kind="charge", method="do", outcome="mismatch"}'
        values: 0 0 1x40
    alert_rule_test:
      - {eval_time: 1m, alertname: SekaliMismatches}
      - eval_time: 2m
        alertname: SekaliMismatches
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: ticket}
            exp_annotations:
              summary: "A client used a key of kind charge for two different requests"
              dashboard: "http://127.0.0.1:8081/search?window=1h&kind=charge"
      - {eval_time: 35m, alertname: SekaliMismatches}

  - name: one unreadable record alerts
    interval: 1m
    input_series:
      - series: 'sekali_requests_total{job="sekali", kind="charge", method="do", outcome="unreadable"}'
        values: 0 0 1x20
    alert_rule_test:
      - {eval_time: 1m, alertname: SekaliCannotDecrypt}
      - eval_time: 2m
        alertname: SekaliCannotDecrypt
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "A process cannot decrypt operations of kind charge"
              dashboard: "http://127.0.0.1:8081/search?window=1h&kind=charge"
      - {eval_time: 15m, alertname: SekaliCannotDecrypt}

  - name: a failing store alerts, and local work's own errors do not
    interval: 1m
    input_series:
      - series: 'sekali_requests_total{job="sekali", kind="charge", method="do", outcome="error"}'
        values: 0+20x20
      - series: 'sekali_requests_total{job="sekali", kind="charge", method="do", outcome="committed"}'
        values: 0+80x20
      - series: 'sekali_requests_total{job="sekali", kind="message", method="local", outcome="error"}'
        values: 0+50x20
    alert_rule_test:
      - {eval_time: 5m, alertname: SekaliRequestsFailing}
      - eval_time: 15m
        alertname: SekaliRequestsFailing
        exp_alerts:
          - exp_labels: {job: sekali, kind: charge, severity: page}
            exp_annotations:
              summary: "20% of the requests of kind charge cannot reach their record"
              dashboard: "http://127.0.0.1:8081/"

  - name: being blind alerts, unless another process can see
    interval: 1m
    input_series:
      - series: 'sekali_backlog_readable{job="sekali", instance="a"}'
        values: 0x10 stale
      - series: 'sekali_backlog_readable{job="sekali", instance="b"}'
        values: 1x5 0x4 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: SekaliBacklogUnreadable}
      - eval_time: 10m
        alertname: SekaliBacklogUnreadable
        exp_alerts:
          - exp_labels: {job: sekali, severity: page}
            exp_annotations:
              summary: "No process can read the backlog from the database"
              dashboard: "http://127.0.0.1:8081/"
      - {eval_time: 10m, alertname: SekaliNotScraped}
      - eval_time: 15m
        alertname: SekaliNotScraped
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "No sekali process is being scraped"
              dashboard: "http://127.0.0.1:8081/"
