# Modern Treasury payment orders. The user is the organization's id, and the password an API key.
# Do not redraft an order there once it has been declined here: its caller may have paid anew.
needs: [auth.basic.user, auth.basic.password]
csv:
  numbers: [amount, line_items.*.amount]
  booleans: [nsf_protected, send_remittance_advice, transaction_monitoring_enabled]
base_url: https://app.moderntreasury.com
deduplicates_for: 24h # For one API key.
call:
  url: /api/payment_orders
  reference_field: external_id
  rejected: [422]
  no_effect: [401, 403]
lookup: {url: "/api/payment_orders?external_id={reference}", list: ., reference_field: external_id}
follow: {url: "/api/payment_orders/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [completed]
  declined: [denied, cancelled, failed]
  pending: [needs_approval, pending, approved, processing, sent, held]
  reversed: [returned]
  refunded: [reversed] # The sender took it back.
match: [amount, direction, {request: currency, answer: currency, optional: true}]
webhook: {reference_field: data.external_id}
