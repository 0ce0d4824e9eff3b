# Resend. An email has succeeded once Resend has taken it; its delivery is not followed.
needs: [auth.bearer]
csv: {text: [subject]}
base_url: https://api.resend.com
deduplicates_for: 24h
call:
  url: /emails
  succeeded: [200]
  rejected: [422]
  no_effect: [400, 401, 403, 429] # A 400 can be about the API key, and so can pass.
id_field: id
