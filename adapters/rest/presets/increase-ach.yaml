# Increase ACH transfers. A transfer's status does not show settlement, so one that
# was submitted to the network has succeeded, and its return is a reversal.
needs: [auth.bearer]
csv:
  numbers: [amount, addenda.payment_order_remittance_advice.invoices.*.paid_amount]
  booleans: [require_approval]
base_url: https://api.increase.com
call:
  url: /ach_transfers
  # A 409 can also be idempotency_key_already_used_error, which says that the transfer exists.
  rules:
    - {status: [400, 409], field: type, values: [invalid_parameters_error, malformed_request_error, invalid_operation_error], means: rejected}
    - status: [401, 403, 429]
      field: type
      values: [invalid_api_key_error, insufficient_permissions_error, environment_mismatch_error, rate_limited_error]
      means: no-effect
lookup: {url: "/ach_transfers?idempotency_key={reference}", list: data, reference_field: idempotency_key}
follow: {url: "/ach_transfers/{provider_id}"}
id_field: id
status:
  field: status
  succeeded: [submitted]
  declined: [canceled, rejected]
  pending: [pending_approval, pending_transfer_session_confirmation, pending_submission, pending_reviewing, requires_attention]
  reversed: [returned]
  reason_field: return.return_reason_code
match: [amount]
webhook: {id_field: associated_object_id}
