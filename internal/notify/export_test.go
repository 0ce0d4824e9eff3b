package notify

// ShortenTimeout divides the timeout by 100.
func (n *Notifier) ShortenTimeout() { n.client.Timeout /= 100 }

// RemoveTimeout lets a listener hang for ever.
func (n *Notifier) RemoveTimeout() { n.client.Timeout = 0 }
