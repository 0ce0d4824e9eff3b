package batch

import (
	"context"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// keysPerLength is how many keys of each length are sampled. A spreadsheet respells a whole
// column, but leaves a number that needed no zeros as it was, so the sample has every length.
const keysPerLength = 64

// keySample has some of the keys that a spreadsheet may have respelled, by their length.
type keySample [sheet.MaxDigits + 1][]sampledKey

type sampledKey struct {
	name   string
	number int32
	others []string
}

// mayBeRespelled is a quick test for a number, or a date such as Jan-27.
func mayBeRespelled(key string) bool {
	return key[0] == '+' || '0' <= key[0] && key[0] <= '9' || len(key) > 3 && len(key) <= len("Jan-27") && key[3] == '-'
}

func (s *keySample) add(key string, number int32) {
	if len(key) >= len(s) || len(s[len(key)]) == keysPerLength || !mayBeRespelled(key) {
		return
	}
	if others := sheet.OtherSpellings(key); len(others) > 0 {
		s[len(key)] = append(s[len(key)], sampledKey{key, number, others})
	}
}

// checkKeys refuses a file with a new key that is a stored one in another spelling, as
// 12 is of 0012. It needs no results, since a file that is saved again often gets a new name.
func (f *File) checkKeys(ctx context.Context, store engine.Rows, now time.Time) error {
	for _, keys := range f.sample {
		for _, key := range keys {
			names, ids := []string{key.name}, []operation.ID{f.idOf(key.name)}
			for _, other := range key.others {
				if id := f.idOf(other); f.numberOf(id) == 0 {
					names, ids = append(names, other), append(ids, id)
				}
			}
			records, _, err := store.Get(ctx, ids)
			if err != nil {
				return err
			}
			for i := 1; records[0] == nil && i < len(records); i++ {
				if records[i] != nil && !records[i].Expired(now) {
					return &BadFileError{fmt.Errorf("line %d: the key %q is new, but %q is stored; if a spreadsheet has changed the keys, their lines would be paid again\n"+
						"To resume, restore the keys, in a column formatted as text. If these payments are new, put a letter before their keys", key.number, key.name, names[i])}
				}
			}
		}
	}
	return nil
}

func (f *File) idOf(key string) operation.ID { return f.id(f.key(line{key: key})) }
