package main

const payOrderSQL = "UPDATE orders SET paid = paid + 1 WHERE id = $1"

// orderOf returns the row that a payment updates.
func orderOf(r request) int { return r.Amount % 10_000 }
