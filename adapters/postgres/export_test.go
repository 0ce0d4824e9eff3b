package postgres

import "github.com/jackc/pgx/v5/pgxpool"

// Pools lets tests see and change the store's own sessions.
func (s *Store) Pools() []*pgxpool.Pool { return []*pgxpool.Pool{s.writes, s.others, s.hooks} }
