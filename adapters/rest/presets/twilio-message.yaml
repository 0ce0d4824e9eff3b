# Twilio Messages. The user is the account's SID, and the password its auth token.
needs: [auth.basic.user, auth.basic.password]
csv: {text: [To, From, Body, MessagingServiceSid, MediaUrl, StatusCallback]}
base_url: https://api.twilio.com
deduplicates_for: never # Twilio takes no key and no reference.
call:
  url: /2010-04-01/Accounts/{auth.user}/Messages.json
  body: form
  reference_header: none
  rejected: [400]
  no_effect: [401, 429]
follow: {url: "/2010-04-01/Accounts/{auth.user}/Messages/{provider_id}.json"}
id_field: sid
status:
  field: status
  succeeded: [sent, delivered, read]
  declined: [failed, canceled]
  pending: [accepted, scheduled, queued, sending]
  reversed: [undelivered] # A carrier may report this after "sent".
  reason_field: error_code
webhook: {id_field: MessageSid}
