-- The latest recovery, and which database this is, as JSON. It is empty until a
-- store has opened the database.
ALTER TABLE sekali_schema ADD COLUMN recovery TEXT NOT NULL DEFAULT '';

ALTER TABLE sekali_operations ADD COLUMN reversed_at INTEGER;
ALTER TABLE sekali_operations ADD COLUMN reference_form TEXT NOT NULL DEFAULT '';

UPDATE sekali_schema SET version = 2;
