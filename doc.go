// Package sekali is the root of a library and service for calls that must happen
// once. It has no API of its own: start with [github.com/sekali-go/sekali/engine].
package sekali
