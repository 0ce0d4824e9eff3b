# Mercado Pago Payments. The search covers the last three months.
needs: [auth.bearer]
base_url: https://api.mercadopago.com
amount_field: transaction_amount
csv:
  numbers: [transaction_amount, installments, application_fee, coupon_amount, additional_info.items.*.unit_price, additional_info.items.*.quantity]
  booleans: [capture, binary_mode]
reference: uuid
call:
  url: /v1/payments
  reference_header: X-Idempotency-Key
  reference_field: external_reference
  # Other causes of a 400 are a request that was just posted (2001) and a failure behind the API (2004).
  rules:
    - status: 400
      field: cause.0.code
      values: ["1", "8", "23", "2002", "2006", "2009", "2034", "2060", "2062", "2072", "2077", "2131", "3000", "3001"]
      means: rejected
  no_effect: [401, 403]
lookup:
  url: /v1/payments/search?sort=date_created&criteria=desc&external_reference={reference}
  list: results
  reference_field: external_reference
follow: {url: "/v1/payments/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [approved, in_mediation] # A dispute that is still open has returned nothing.
  declined: [rejected, cancelled]
  pending: [pending, in_process, authorized]
  refunded: [refunded, charged_back]
  reason_field: status_detail
match: [transaction_amount]
webhook: {id_field: data.id}
