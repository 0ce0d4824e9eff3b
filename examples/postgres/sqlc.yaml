version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: queries/orders.sql
    gen:
      go: {package: queries, out: queries, sql_package: pgx/v5, omit_unused_structs: true}
