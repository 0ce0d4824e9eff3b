# Adyen Checkout v72. Each merchant has its own live host; the test one is checkout-test.adyen.com.
# Adyen has no way to read a payment, so one that is pending stays so until a person resolves it.
needs: [base_url, headers.X-API-Key]
deduplicates_for: 168h # Within one region. Older copies of Adyen's page say 31 days.
amount_field: amount.value
currency_field: amount.currency
csv:
  numbers: [amount.value, captureDelayHours, fraudOffset]
  booleans: [enableOneClick, enablePayOut, enableRecurring]
  text: [merchantAccount, shopperReference, shopperInteraction, recurringProcessingModel, returnUrl, paymentMethod.type, paymentMethod.storedPaymentMethodId]
reference: short # Adyen reads a hyphen as the start of another reference.
call:
  url: /v72/payments
  reference_field: reference
  rules:
    - {field: errorCode, values: ["704"], means: unknown} # Another copy of this request has arrived.
    - {status: [400, 422], field: errorType, values: [validation], means: rejected}
  no_effect: [401, 403, 429]
id_field: pspReference
status:
  field: resultCode
  succeeded: [Authorised]
  declined: [Refused, Cancelled, Error]
  pending: [Received, Pending, RedirectShopper, IdentifyShopper, ChallengeShopper, PresentToShopper]
  reason_field: refusalReasonCode
match: [amount.value, amount.currency]
