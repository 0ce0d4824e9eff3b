package engine

// observers holds whoever watches an engine. The zero value has nobody.
type observers struct{}
