// Package migrations embeds the SQL that builds each database's schema. A store's
// Open applies it; `sekali migrate --print` writes it for tools of your own.
//
// Each file records its own version in the table sekali_schema, along with the
// oldest version whose programs can still use the schema.
package migrations

import "embed"

// Files holds the directories postgres and sqlite. Their files apply in the order
// of their names, each in a transaction.
//
//go:embed postgres/*.sql sqlite/*.sql
var Files embed.FS
