package notify

// ShortenTimeout divides the timeout by 100.
func (n *Notifier) ShortenTimeout() { n.client.Timeout /= 100 }
