package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// openDBOS launches DBOS with a workflow of one step, whose ID is the payment's key.
// The launch recovers the workflows that an earlier process left.
func openDBOS(ctx context.Context, d *database, call provider, retries int) (target, error) {
	// DBOS has no listener. It reaches beyond its database only with a key or a
	// paid feature in its settings, or with this variable.
	if err := os.Unsetenv("DBOS__CLOUD"); err != nil {
		return target{}, err
	}
	app, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", ApplicationVersion: "1", DatabaseURL: d.source, DatabaseSchema: d.schema, Logger: quiet,
	})
	if err != nil {
		return target{}, err
	}
	d.onClose(func() error { return dbos.Shutdown(app, 30*time.Second) })
	workflow := func(ctx dbos.Context, r request) (result, error) {
		return dbos.RunAsStep(ctx, func(ctx context.Context) (result, error) { return call(ctx, r) },
			dbos.WithStepName("charge"), dbos.WithStepMaxRetries(retries))
	}
	dbos.RegisterWorkflow(app, workflow)
	return target{
		paid: "SELECT split_part(workflow_uuid, '/', 2) FROM workflow_status WHERE status = 'SUCCESS'",
		// A workflow runs under the application's context: ending that of a caller would cancel it.
		do: func(_ context.Context, p payment) error {
			handle, err := dbos.RunWorkflow(app, workflow, p.request, dbos.WithWorkflowID(p.scope+"/"+p.key))
			if err != nil {
				return err
			}
			if _, err = handle.GetResult(); err != nil {
				if status, _ := handle.GetStatus(); status.Status == dbos.WorkflowStatusError {
					return errors.Join(errFailed, err)
				}
			}
			return err
		},
	}, dbos.Launch(app)
}
