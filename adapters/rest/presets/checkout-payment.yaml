# Checkout.com Payments. Each merchant has its own host, PREFIX.api.checkout.com.
needs: [base_url, auth.bearer]
csv: {numbers: [amount], booleans: [capture, merchant_initiated, partial_authorization.enabled, 3ds.enabled, 3ds.attempt_n3d]}
deduplicates_for: 24h # It is an account's setting. Copies of the page give 24 or 72 hours as the default.
reference: uuid
call:
  url: /payments
  reference_header: Cko-Idempotency-Key
  reference_field: reference
  rules:
    - {status: 422, field: error_type, values: [request_invalid], means: rejected}
  no_effect: [401] # Not 429, which once also meant that another copy was at work.
lookup: {url: "/payments?reference={reference}", list: data, reference_field: reference}
follow: {url: "/payments/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [Captured, Paid]
  declined: [Declined, Canceled, Expired, Voided]
  pending: [Pending, Authorized] # An authorized payment is only a hold until it is captured.
  refunded: [Refunded, Partially Refunded]
  reason_field: response_code
match: [amount, currency]
webhook: {reference_field: data.reference}
