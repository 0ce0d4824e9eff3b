# Paystack Transfers.
needs: [auth.bearer]
csv: {numbers: [amount]}
base_url: https://api.paystack.co
call:
  url: /transfer
  reference_header: none
  reference_field: reference
  object: data # The status beside it is that of the request.
  rules:
    - {field: code, values: [duplicate_transfer_reference], means: unknown}
    - {status: 400, field: code, values: [invalid_transfer_recipient], means: rejected}
  rejected: [400]
  no_effect: [401]
lookup:
  url: /transfer/verify/{reference}
  object: data
  reference_field: reference
  absent: {field: message, values: [Transfer not found]}
id_field: transfer_code
status:
  field: status
  succeeded: [success]
  declined: [failed, abandoned, blocked, rejected]
  pending: [pending, otp, received]
  reversed: [reversed]
match: [amount, {request: currency, answer: currency, optional: true}]
webhook: {reference_field: data.reference}
