package gateway

import "time"

// The limits that tests fill.
const (
	MaxWebhooks      = maxWebhooks
	WebhookBodyBytes = webhookBodyBytes
)

// WithTimeouts returns the config with other timeouts.
func (c ServeConfig) WithTimeouts(header, request, write, idle time.Duration) ServeConfig {
	c.timeouts = timeouts{header, request, write, idle}
	return c
}
