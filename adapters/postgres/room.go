package postgres

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// pgx copies a batch through two buffers, which it drops and grows again unless they
// are tiny. That would be half of a call's garbage, so a connection lends it its own.

// roomBytes holds a full batch of ordinary payloads. pgx grows past it by itself.
const roomBytes = 256 << 10

// room is a buffer that is made when it is first needed.
type room struct{ buffer []byte }

// take returns buf, moved to the room.
func (r *room) take(buf []byte) []byte {
	if r.buffer == nil {
		r.buffer = make([]byte, 0, roomBytes)
	}
	return append(r.buffer, buf...)
}

const sendingRoom = "sekali.sending_room"

// addRooms sets up a connection for batches. Its arguments move to their room at a
// batch's first array, the buckets. pgx is done with them by the next statement's.
func addRooms(conn *pgx.Conn) {
	conn.PgConn().CustomData()[sendingRoom] = new(noMessage)
	if buckets, ok := conn.TypeMap().TypeForOID(pgtype.Int2ArrayOID); ok {
		conn.TypeMap().RegisterType(&pgtype.Type{Name: buckets.Name, OID: buckets.OID, Codec: roomyCodec{buckets.Codec, new(room)}})
	}
}

// sendFromRoom moves the buffer that goes to the server.
func sendFromRoom(conn *pgconn.PgConn) {
	if move, ok := conn.CustomData()[sendingRoom].(*noMessage); ok {
		conn.Frontend().Send(move)
	}
}

// noMessage is a protocol message that adds nothing to the buffer that it moves.
type noMessage struct{ room }

func (*noMessage) Frontend()                           {}
func (*noMessage) Decode([]byte) error                 { return nil }
func (m *noMessage) Encode(buf []byte) ([]byte, error) { return m.take(buf), nil }

type roomyCodec struct {
	pgtype.Codec
	room *room
}

func (c roomyCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if plan := c.Codec.PlanEncode(m, oid, format, value); plan != nil {
		return roomyPlan{plan, c.room}
	}
	return nil
}

type roomyPlan struct {
	pgtype.EncodePlan
	room *room
}

func (p roomyPlan) Encode(value any, buf []byte) ([]byte, error) {
	return p.EncodePlan.Encode(value, p.room.take(buf))
}
