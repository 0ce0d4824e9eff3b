# PayPal Orders v2: the capture of an order with one purchase unit. The request is
# {"order_id": "..."}. An amount beside it is not sent, and has to agree with the capture's.
needs: [auth.oauth2.client_id, auth.oauth2.client_secret]
base_url: https://api-m.paypal.com
deduplicates_for: 6h
amount_field: amount.value
currency_field: amount.currency_code
reference: uuid
auth: {oauth2: {token_url: /v1/oauth2/token}}
call:
  url: /v2/checkout/orders/{request.order_id}/capture
  headers: {Prefer: return=representation} # Otherwise the answer need not show the capture.
  reference_header: PayPal-Request-Id
  omit: [order_id, amount]
  object: purchase_units.0.payments.captures.0
  # A 422 can also be ORDER_ALREADY_CAPTURED or ORDER_COMPLETION_IN_PROGRESS.
  rules:
    - status: 422
      field: details.0.issue
      values: [INSTRUMENT_DECLINED, TRANSACTION_REFUSED, PAYER_CANNOT_PAY, PAYER_ACCOUNT_LOCKED_OR_CLOSED,
               PAYER_ACCOUNT_RESTRICTED, PAYEE_BLOCKED_TRANSACTION, TRANSACTION_BLOCKED_BY_PAYEE, COMPLIANCE_VIOLATION,
               TRANSACTION_LIMIT_EXCEEDED, TRANSACTION_RECEIVING_LIMIT_EXCEEDED,
               MAX_NUMBER_OF_PAYMENT_ATTEMPTS_EXCEEDED, REDIRECT_PAYER_FOR_ALTERNATE_FUNDING]
      means: declined
    # The capture can pass once the buyer has acted.
    - {status: 422, field: details.0.issue, values: [ORDER_NOT_APPROVED, PAYER_ACTION_REQUIRED], means: no-effect}
    - {status: 404, field: details.0.issue, values: [INVALID_RESOURCE_ID], means: rejected}
  rejected: [400]
  no_effect: [401, 403]
# The order does not show which key captured it. Its 404 means "no such order", and not "not captured".
lookup:
  url: /v2/checkout/orders/{request.order_id}
  object: purchase_units.0.payments.captures.0
  absent: {status: 200, field: status, values: [CREATED, SAVED, APPROVED, PAYER_ACTION_REQUIRED, VOIDED]}
id_field: id
status:
  field: status
  succeeded: [COMPLETED]
  declined: [DECLINED, FAILED]
  pending: [PENDING]
  refunded: [REFUNDED, PARTIALLY_REFUNDED]
match:
  - {request: amount.value, answer: amount.value, optional: true}
  - {request: amount.currency_code, answer: amount.currency_code, optional: true}
webhook: {id_field: resource.id}
