# Mollie Payments. A request's metadata, if it has any, has to be an object.
# A refund or a chargeback does not change a payment's status, so none is noticed.
needs: [auth.bearer]
base_url: https://api.mollie.com
deduplicates_for: 1h
amount_field: amount.value
currency_field: amount.currency
csv: {text: [customerId, mandateId, sequenceType, redirectUrl, webhookUrl]}
reference: uuid
call:
  url: /v2/payments
  reference_field: metadata.sekali_reference
  # A 400 can be a key that was used with another body, and a 503 promises nothing.
  rejected: [422]
  no_effect: [401, 403, 429]
follow: {url: "/v2/payments/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [paid]
  declined: [failed, canceled, expired]
  pending: [open, pending, authorized]
match: [amount.value, amount.currency]
webhook: {id_field: id}
