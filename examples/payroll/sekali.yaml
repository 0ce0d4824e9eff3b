# A payroll against the fake provider. docs/payouts.md takes it from payroll.csv to an audit.

database: sekali.db # Beside this file.

kinds:
  payout:
    adapter: rest
    retention: forever
    csv: {numbers: [amount]} # Every other cell is text, so an account keeps its zeros.
    call:
      url: http://127.0.0.1:8090/charges
    lookup:
      url: "http://127.0.0.1:8090/charges/{reference}"
      absent: {field: error, values: ["not found"]}
    status: {field: status, succeeded: [paid], declined: [declined], pending: [pending], reversed: [reversed]}
    id_field: id
    match: [amount, currency]
