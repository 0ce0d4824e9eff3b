package midtrans

func (c *Client) URLs() string { return c.baseURL + " " + c.snapURL }
