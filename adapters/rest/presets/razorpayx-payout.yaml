# RazorpayX Payouts. The user is the key's id, and the password its secret.
needs: [auth.basic.user, auth.basic.password]
csv: {numbers: [amount], booleans: [queue_if_low_balance]}
base_url: https://api.razorpay.com
deduplicates_for: 144h # Razorpay says 7 calendar days, of which the first may be nearly over.
reference: uuid # A key has at most 36 characters.
call:
  url: /v1/payouts
  reference_header: X-Payout-Idempotency
  reference_field: reference_id
  rules:
    # This shares its code, BAD_REQUEST_ERROR, with the errors of validation.
    - {field: error.description, values: [Different request body sent for the same Idempotency Header.], means: unknown}
  rejected: [400]
  no_effect: [401]
lookup:
  url: /v1/payouts?account_number={request.account_number}&reference_id={reference}
  list: items
  reference_field: reference_id
follow: {url: "/v1/payouts/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [processed]
  declined: [failed, rejected, cancelled]
  pending: [queued, pending, processing]
  reversed: [reversed]
  reason_field: status_details.reason
match: [amount, currency]
webhook: {reference_field: payload.payout.entity.reference_id}
