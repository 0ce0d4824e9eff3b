package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A backup holds the first orders, the next ones are paid after it was taken, and the
// last ones come after it has been restored.
const backedUpOrders, forgottenOrders, newOrders = 10, 10, 5

// runRestore takes each side's state back to a backup. It fails unless sekali has then
// charged every order once.
func (d *demo) runRestore(ctx context.Context) error {
	d.say(`
4. A restore

A second shop pays %d orders, takes a backup, and pays %d more. Then its data is
lost, and the backup is restored. Nobody tells the loop or sekali. All %d
customers try again, and %d new ones come.
`, backedUpOrders, forgottenOrders, backedUpOrders+forgottenOrders, newOrders)

	naive, err := payAcrossRestore(ctx, naiveWorker, filepath.Join(d.dir, "restored.txt"))
	if err != nil {
		return err
	}
	once, err := payAcrossRestore(ctx, sekaliWorker, filepath.Join(d.dir, "restored.db"))
	if err != nil {
		return err
	}
	d.say("%s", columns([][]any{
		{"orders charged twice", naive.repeatedly, once.repeatedly},
		{"orders charged just once", naive.once, once.once},
	}))
	if want := backedUpOrders + forgottenOrders + newOrders; once.once != want {
		return fmt.Errorf("after the restore, sekali has charged %d of %d orders once", once.once, want)
	}
	d.say(`sekali noticed that its database had gone back in time, and began a recovery. In
a recovery it asks the provider about each key before it sends: %d lookups here.`, once.lookups)
	return nil
}

// payAcrossRestore returns the ledger of a provider of its own, which loses no answer.
func payAcrossRestore(ctx context.Context, side, file string) (tally, error) {
	p, err := startProvider()
	if err != nil {
		return tally{}, err
	}
	defer p.close()
	p.Heal()
	payFirst := func(n int) error {
		shop, err := openPayer(ctx, []string{side, p.url, file})
		if err != nil {
			return err
		}
		return errors.Join(payAll(ctx, shop, orders()[:n]), shop.close())
	}

	if err := payFirst(backedUpOrders); err != nil {
		return tally{}, err
	}
	backup, err := os.ReadFile(file) //nolint:gosec // It is the demo's own file.
	if err != nil {
		return tally{}, err
	}
	if err := payFirst(backedUpOrders + forgottenOrders); err != nil {
		return tally{}, err
	}
	if err := os.WriteFile(file, backup, 0o600); err != nil { //nolint:gosec // It is the demo's own file.
		return tally{}, err
	}
	err = payFirst(backedUpOrders + forgottenOrders + newOrders)
	t := count(p.Ledger())
	t.lookups = p.Summary().Lookups // The ledger leaves out references that had no call.
	return t, err
}
