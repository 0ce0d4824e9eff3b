# MTN MoMo Disbursement. The client's id is the API user, and its secret the API key.
# MTN gives the live host and the target environment with the account.
needs: [base_url, auth.oauth2.client_id, auth.oauth2.client_secret, headers.Ocp-Apim-Subscription-Key, headers.X-Target-Environment]
csv: {text: [payee.partyIdType, payee.partyId, payerMessage, payeeNote]}
reference: uuid # Anything but version 4 gets a 400.
auth: {oauth2: {token_url: /disbursement/token/, body: none}}
call:
  url: /disbursement/v1_0/transfer
  reference_header: X-Reference-Id
  reference_field: externalId # A callback has this, and not the header.
  pending: [202]
  # Some refusals are 500s. INTERNAL_PROCESSING_ERROR is not one of them.
  rules:
    - {status: 500, field: code, values: [INVALID_CURRENCY], means: rejected}
    - {status: 500, field: code, values: [NOT_ALLOWED, NOT_ALLOWED_TARGET_ENVIRONMENT, INVALID_CALLBACK_URL_HOST], means: no-effect}
  rejected: [400]
  no_effect: [401, 403]
lookup:
  url: /disbursement/v1_0/transfer/{reference}
  absent: {field: code, values: [RESOURCE_NOT_FOUND]}
id_field: financialTransactionId
status:
  field: status
  succeeded: [SUCCESSFUL]
  declined: [FAILED]
  pending: [PENDING]
  reason_field: reason
match: [amount, currency]
webhook: {reference_field: externalId}
