# Square Payments. Square de-duplicates by key, but does not say for how long.
# A refund does not change a payment's status, so none is noticed.
needs: [auth.bearer]
base_url: https://connect.squareup.com
amount_field: amount_money.amount
currency_field: amount_money.currency
csv: {numbers: [amount_money.amount, tip_money.amount, app_fee_money.amount], booleans: [autocomplete, accept_partial_authorization]}
call:
  url: /v2/payments
  reference_header: none
  reference_field: idempotency_key
  fields: {reference_id: "{reference}"}
  object: payment
  rules:
    # Each of these can follow a payment that was made.
    - {field: errors.0.code, values: [IDEMPOTENCY_KEY_REUSED, CARD_TOKEN_USED, TEMPORARY_ERROR], means: unknown}
    - {field: payment.status, values: [FAILED], means: declined}
    - {field: errors.0.category, values: [PAYMENT_METHOD_ERROR], means: declined}
    - {status: 400, field: errors.0.category, values: [INVALID_REQUEST_ERROR], means: rejected}
    - {field: errors.0.category, values: [AUTHENTICATION_ERROR, RATE_LIMIT_ERROR], means: no-effect}
follow: {url: "/v2/payments/{provider_id}", object: payment}
id_field: id
status:
  field: status
  succeeded: [COMPLETED]
  declined: [FAILED, CANCELED]
  pending: [PENDING, APPROVED] # An approved payment is only a hold.
match: [amount_money.amount, amount_money.currency]
webhook: {reference_field: data.object.payment.reference_id}
