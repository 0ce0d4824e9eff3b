package engine

import (
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"

	"github.com/sekali-go/sekali/operation"
)

const maxMetadataBytes = 4096

// Metadata stores text of your own with the operation, such as a cart's id, for its
// hooks and its [Result]. It is neither sent nor compared: the request that first
// stores the key fixes it, and a retry may bring any other.
//
// It has to be UTF-8, and at most 4096 bytes as JSON. It is encrypted and redacted
// with the request. Given twice, the two are merged.
func Metadata(values map[string]string) Option {
	return func(o *options) {
		if o.metadata == nil {
			o.metadata = make(map[string]string, len(values))
		}
		maps.Copy(o.metadata, values)
	}
}

// Metadata returns what the option [Metadata] stored.
func (r Result[Res]) Metadata() map[string]string { return metadataOf(r.Record) }

func encodeMetadata(values map[string]string) ([]byte, error) {
	if len(values) == 0 {
		return nil, nil
	}
	text, err := json.Marshal(values, json.Deterministic(true))
	if err != nil { // Its text could quote the metadata.
		return nil, fmt.Errorf("%w: the metadata is not UTF-8", operation.ErrInvalid)
	}
	if len(text) > maxMetadataBytes {
		return nil, fmt.Errorf("%w: the metadata is %d bytes as JSON, and the limit is %d", operation.ErrInvalid, len(text), maxMetadataBytes)
	}
	return text, nil
}

// metadataOf gives nothing of a redacted record, where an older program may have left it.
func metadataOf(r *operation.Record) map[string]string {
	if r == nil || len(r.Metadata) == 0 || r.Notes.Redacted {
		return nil
	}
	var values map[string]string
	_ = json.Unmarshal(r.Metadata, &values) // Only encodeMetadata writes it.
	return values
}
