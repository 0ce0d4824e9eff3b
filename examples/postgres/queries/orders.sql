-- name: PlaceOrder :exec
INSERT INTO orders (id) VALUES ($1) ON CONFLICT DO NOTHING;

-- name: MarkPaid :exec
UPDATE orders SET paid_by = @operation::text WHERE id = @id;

-- name: MarkUnpaid :exec
UPDATE orders SET paid_by = NULL WHERE paid_by = @operation::text AND id = @id;
