package midtrans

func (c *Client) BaseURL() string { return c.baseURL }
