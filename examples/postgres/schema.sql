CREATE TABLE orders (
    id      text PRIMARY KEY,
    paid_by text -- The ID of the operation that paid, or NULL.
);
