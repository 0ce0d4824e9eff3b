openapi: 3.1.0
info:
  title: sekali gateway
  version: "1"
  description: |
    Makes calls that must happen once. A POST has taken effect only if it is answered 200,
    or, once its record has been erased, with the problem `redacted` and the outcome `committed`.
    After a 202, a 503, a problem with `retry` or no answer at all, send the same request
    with the same key again, never with a new one. For a kind with `resend_within`, that POST
    may repeat an unknown call under the same reference. A GET never does.
security:
  - token: []
paths:
  /v1/{kind}:
    post:
      operationId: perform
      summary: Make the call, or answer from the key's record
      parameters:
        - $ref: "#/components/parameters/Kind"
        - name: Idempotency-Key
          in: header
          required: true
          description: 1 to 255 bytes, bare or in double quotes. The same for every retry of one intent.
          schema: {type: string, minLength: 1}
        - name: Prefer
          in: header
          description: "`respond-async` answers once the operation is stored. `wait=N` waits up to N seconds, 60 at most, for the final answer."
          schema: {type: string}
        - name: subject
          in: query
          description: Ties operations together for search.
          schema: {$ref: "#/components/schemas/Name"}
        - name: exclusive
          in: query
          description: Makes the operation compete for its subject, which it then needs.
          schema: {type: boolean, default: false}
      requestBody:
        required: true
        description: The request, as the kind's adapter takes it.
        content:
          application/json:
            schema: {}
      responses:
        "200":
          description: Committed. The call took effect.
          headers: &final-headers
            Idempotent-Replayed:
              description: Present if the answer came from the record.
              schema: {type: string, enum: ["true"]}
            X-Idempotency-Key:
              description: The key, on a replay.
              schema: {type: string}
            X-Original-Request-Time:
              description: When the operation was stored, on a replay.
              schema: {type: string, format: date-time}
            Sekali-Reversed:
              description: Present on a 200 if the money has come back since. The body stays the same, and a GET has the reason.
              schema: {type: string, enum: ["true"]}
            Preference-Applied: {$ref: "#/components/headers/PreferenceApplied"}
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/FinalOperation"
                  - properties: {state: {enum: [committed]}}
        "402":
          description: Declined, for good.
          headers: *final-headers
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/FinalOperation"
                  - properties: {detail: {enum: [declined]}}
        "410":
          description: Cancelled, with no effect.
          headers: *final-headers
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/FinalOperation"
                  - properties: {detail: {enum: [cancelled]}}
        "202": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403":
          description: The kind is not among the client's.
          content: &problem
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: >-
            Another request with this key is in flight (`in-progress`), another operation holds the subject
            (`subject-taken`), or the key's answer has been erased (`redacted`, whose `outcome` says how it ended).
          content: *problem
        "413": {$ref: "#/components/responses/TooLarge"}
        "415":
          description: The body is not sent as application/json.
          content: *problem
        "422":
          description: The key was used with another request.
          content: *problem
        "503":
          description: An operation means that the attempt had no effect. A problem says nothing of an earlier request with the key.
          headers:
            Retry-After: {$ref: "#/components/headers/RetryAfter"}
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Operation"
                  - properties: {detail: {enum: [no-effect]}}
  /v1/operations:
    get:
      operationId: search
      summary: Find the operation of a key, or list those of a subject
      description: Give either `key` alone, or `subject`.
      parameters:
        - name: key
          in: query
          schema: {$ref: "#/components/schemas/Name"}
        - name: subject
          in: query
          schema: {$ref: "#/components/schemas/Name"}
        - name: after
          in: query
          description: The `next` of the page before.
          schema: {type: string, format: uuid}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 100, default: 100}
      responses:
        "200":
          description: For a key its operation, and for a subject a page.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Operation"
                  - $ref: "#/components/schemas/Page"
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/operations/{id}:
    get:
      operationId: get
      summary: Read an operation
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The operation, in whatever state.
          content: &operation
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/operations/{id}/cancel:
    post:
      operationId: cancel
      summary: Bar any further send, and end the operation if that can be done
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: No money moved. The operation is cancelled, or was declined.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Operation"
                  - properties: {detail: {enum: [cancelled, declined]}}
        "202": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: The operation is committed.
          content: *problem
        "503": {$ref: "#/components/responses/Unavailable"}
  /webhooks/{kind}:
    post:
      operationId: hint
      summary: Take a provider's event, which makes a lookup due
      description: The provider's signature stands in for a token.
      security: []
      parameters:
        - $ref: "#/components/parameters/Kind"
      requestBody:
        content:
          application/json:
            schema: {}
      responses:
        "200": {description: The event was verified.}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /webhooks/{kind}/{secret}:
    post:
      operationId: hintWithSecret
      summary: Take an event for a kind of the rest adapter, which makes a lookup due
      description: The kind's webhook.secret stands in for a token.
      security: []
      parameters:
        - $ref: "#/components/parameters/Kind"
        - {name: secret, in: path, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {}
          application/x-www-form-urlencoded:
            schema: {type: object}
      responses:
        "200": {description: The event was read.}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /healthz:
    get:
      operationId: health
      summary: Say whether the database answers, can be written, and is the one that was in use
      security: []
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties: {status: {enum: [ok]}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /openapi.yaml:
    get:
      operationId: describe
      summary: Return this file
      security: []
      responses:
        "200":
          description: This file.
          content:
            application/yaml: {}
webhooks:
  settled:
    post:
      operationId: settled
      summary: Sent to a client's notify URL, at least once for each settlement and for each reversal
      description: Signed as the Standard Webhooks specification says.
      security: []
      parameters:
        - name: webhook-id
          in: header
          required: true
          description: The same for every try of one event, and new for an operator's correction.
          schema: {type: string}
        - {name: webhook-timestamp, in: header, required: true, schema: {type: integer}}
        - {name: webhook-signature, in: header, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [type, timestamp, data]
              properties:
                type: {enum: [operation.settled, operation.reversed, card.saved]}
                timestamp: {type: string, format: date-time}
                data: {$ref: "#/components/schemas/Operation"}
                card:
                  description: Only in card.saved, whose operation may not be settled yet.
                  type: object
                  required: [saved_token_id]
                  properties:
                    saved_token_id: {type: string}
                    saved_token_id_expired_at: {type: string}
                    masked_card: {type: string}
      responses:
        2XX: {description: Received. After any other answer it is sent again.}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    Kind:
      name: kind
      in: path
      required: true
      schema: {$ref: "#/components/schemas/Name"}
    ID:
      name: id
      in: path
      required: true
      description: The operation's ID, or its reference in any form.
      schema: {type: string}
  headers:
    RetryAfter:
      required: true
      description: Seconds until it is worth asking again.
      schema: {type: integer}
    PreferenceApplied:
      description: Which preferences were followed, and the wait that was used.
      schema: {type: string}
  responses:
    Accepted:
      description: Not final. The call may have taken effect or may yet, so take it neither as paid nor as failed.
      headers:
        Location:
          required: true
          description: The operation's path.
          schema: {type: string}
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
        Preference-Applied: {$ref: "#/components/headers/PreferenceApplied"}
      content: *operation
    Invalid:
      description: The request cannot be used. Nothing was stored.
      content: *problem
    Unauthorized:
      description: The token is missing or unknown.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content: *problem
    NotFound:
      description: There is no such kind, or the client has no such operation.
      content: *problem
    TooLarge:
      description: The body is over the limit. Nothing was stored.
      content: *problem
    Unavailable:
      description: The server or its database cannot answer now.
      headers:
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
      content: *problem
  schemas:
    Name:
      description: 1 to 255 bytes of UTF-8 without control characters.
      type: string
      minLength: 1
      maxLength: 255
    FinalOperation:
      description: An operation without the members that can still change, so that every replay of a final answer is the same bytes.
      type: object
      required: [id, reference, scope, key, subject, kind, state, detail, attempt, provider_id, result, created_at, settled_at]
      properties:
        id: {type: string, format: uuid}
        reference: {type: string, description: What the provider sees of the latest attempt.}
        scope: {$ref: "#/components/schemas/Name"}
        key: {$ref: "#/components/schemas/Name"}
        subject: {type: [string, "null"]}
        kind: {$ref: "#/components/schemas/Name"}
        state: {type: string, enum: [claimed, calling-external, committed, failed]}
        detail:
          description: Null if the state is committed.
          type: [string, "null"]
          enum: [queued, preparing, in-flight, unknown, pending, declined, cancelled, no-effect, null]
        attempt: {type: integer, minimum: 0}
        provider_id: {type: [string, "null"]}
        result:
          description: The provider's JSON, if the operation is committed, declined or pending. Otherwise null.
          type: [object, array, string, number, boolean, "null"]
        reason:
          description: Present if the attempt had no effect, or was declined with no result. It is for people to read.
          type: string
        created_at: {type: string, format: date-time}
        settled_at: {type: [string, "null"], format: date-time}
    Operation:
      allOf:
        - $ref: "#/components/schemas/FinalOperation"
        - type: object
          required: [review, reversed_at, reversal_reason, repeats]
          properties:
            review:
              description: Why a person has to look at it.
              type: [string, "null"]
              enum: [overdue, conflict, null]
            reversed_at:
              description: When it was learned that a committed operation's money had come back. Its state stays committed.
              type: [string, "null"]
              format: date-time
            reversal_reason: {type: [string, "null"]}
            repeats:
              description: How often the latest attempt's call was sent again, to a provider that de-duplicates.
              type: integer
              minimum: 0
            redacted:
              description: Present if the result has been erased. The state still holds.
              type: boolean
              enum: [true]
            unreadable:
              description: Present if this server lacks the key to decrypt the result. Asking for such an operation alone gives 503.
              type: boolean
              enum: [true]
            instructions:
              description: What the customer needs to finish a pending operation, for kinds that have such. It is never stored, and may hold a secret.
    Page:
      type: object
      required: [operations, next]
      properties:
        operations:
          type: array
          maxItems: 100
          items: {$ref: "#/components/schemas/Operation"}
        next:
          description: The next page's `after`, or null on the last page.
          type: [string, "null"]
          format: uuid
    Problem:
      description: An error, by RFC 9457.
      type: object
      required: [type, title, status, code, retry]
      properties:
        type: {type: string, format: uri}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        code:
          type: string
          enum:
            - missing-key
            - invalid-key
            - invalid-request
            - unauthorized
            - forbidden
            - not-found
            - wrong-method
            - in-progress
            - subject-taken
            - committed
            - redacted
            - too-large
            - wrong-media-type
            - mismatch
            - unavailable
            - overloaded
            - provider-unavailable
        retry:
          description: Whether the same request with the same key may get another answer.
          type: boolean
        outcome:
          description: With `redacted`, how the key's first request ended. After `committed`, never send it again under a new key.
          type: string
          enum: [committed, declined, cancelled]
