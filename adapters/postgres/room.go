package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// pgx copies a batch through two buffers, which it starts anew and grows step by
// step. That makes half of a call's garbage, so both get their size at once.

// room returns about how many bytes a statement's arrays take.
func room(args []any) (size int) {
	if len(args) > 0 {
		if first, ok := args[0].(*columnArray); ok {
			size = first.room
		}
	}
	return size
}

// reserveRoomToSend sizes the buffer that goes to the server.
func reserveRoomToSend(conn *pgconn.PgConn, statements []statement) {
	var size noMessage
	for _, st := range statements {
		size += noMessage(room(st.args))
	}
	if size > 0 {
		conn.Frontend().Send(size)
	}
}

// noMessage is a protocol message that adds nothing to a buffer but capacity.
type noMessage int

func (noMessage) Frontend()                           {}
func (noMessage) Decode([]byte) error                 { return nil }
func (m noMessage) Encode(buf []byte) ([]byte, error) { return slices.Grow(buf, int(m)), nil }

// reserveRoomToEncode makes a connection size its buffer for arguments at a batch's
// first array, the buckets.
func reserveRoomToEncode(types *pgtype.Map) {
	if buckets, ok := types.TypeForOID(pgtype.Int2ArrayOID); ok {
		types.RegisterType(&pgtype.Type{Name: buckets.Name, OID: buckets.OID, Codec: roomyCodec{buckets.Codec}})
	}
}

type roomyCodec struct{ pgtype.Codec }

func (c roomyCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if plan := c.Codec.PlanEncode(m, oid, format, value); plan != nil {
		return roomyPlan{plan}
	}
	return nil
}

type roomyPlan struct{ pgtype.EncodePlan }

func (p roomyPlan) Encode(value any, buf []byte) ([]byte, error) {
	return p.EncodePlan.Encode(value, slices.Grow(buf, room([]any{value})))
}
