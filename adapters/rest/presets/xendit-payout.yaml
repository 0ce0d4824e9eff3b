# Xendit Payouts v2. The secret key is the user, and the password is empty.
needs: [auth.basic.user]
csv: {numbers: [amount]}
base_url: https://api.xendit.co
call:
  url: /v2/payouts
  reference_field: reference_id
  # A 400 can also be DUPLICATE_ERROR, which says that the payout exists.
  rules:
    - status: 400
      field: error_code
      values: [API_VALIDATION_ERROR, CHANNEL_CODE_NOT_SUPPORTED, MINIMUM_TRANSFER_LIMIT_ERROR,
               MAXIMUM_TRANSFER_LIMIT_ERROR, AMOUNT_INCREMENT_NOT_SUPPORTED]
      means: rejected
    - {status: [401, 403, 429], field: error_code, values: [INVALID_API_KEY, REQUEST_FORBIDDEN_ERROR, RATE_LIMIT_EXCEEDED], means: no-effect}
lookup: {url: "/v2/payouts?reference_id={reference}", list: data, reference_field: reference_id}
follow: {url: "/v2/payouts/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [SUCCEEDED]
  declined: [FAILED, CANCELLED, COMPLIANCE_REJECTED, EXPIRED]
  pending: [ACCEPTED, REQUESTED, PENDING_COMPLIANCE_ASSESSMENT, READY, LOCKED]
  reversed: [REVERSED]
  reason_field: failure_code
match: [amount, currency]
webhook: {reference_field: data.reference_id}
