package store

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// A link is a connection in pipeline mode: statements gather until an answer is
// needed, and then travel together. It is of no use after any error.
//
// It stands on pgx's lower layer. The upper one asks the server for each new
// statement's types, which would double the round trips of a hook.
type link struct {
	conn     *pgconn.PgConn
	pipe     *pgconn.Pipeline
	prepared map[string]string // names, by SQL
	asked    []request         // whose answers have not been read
	syncs    int               // likewise
	table    int64             // the id of the state table, as last seen
}

// A request says where a statement's answer goes. Either part may be nil.
type request struct {
	each    func(row) error
	changed *int64
}

func newLink(conn *pgconn.PgConn) *link {
	return &link{conn: conn, pipe: conn.StartPipeline(context.Background()), prepared: map[string]string{}}
}

// The numbers of the parameters' types in pg_type.
const (
	oidBool   = 16
	oidBytea  = 17
	oidInt8   = 20
	oidText   = 25
	oidFloat8 = 701
)

// ask adds a statement to those that the next flush sends.
func (l *link) ask(r request, sql string, args ...any) {
	values, types := make([][]byte, len(args)), make([]uint32, len(args))
	for i, arg := range args {
		values[i], types[i] = encode(arg)
	}
	name, ok := l.prepared[sql]
	if !ok {
		name = strconv.Itoa(len(l.prepared))
		l.prepared[sql] = name
		l.pipe.SendPrepare(name, strings.ReplaceAll(sql, "?", "$"), types)
	}
	const binaryFormat = 1
	l.pipe.SendQueryPrepared(name, values, []int16{binaryFormat}, nil)
	l.asked = append(l.asked, r)
}

// tell is ask for a statement whose answer does not matter, unless it is an error.
func (l *link) tell(sql string, args ...any) { l.ask(request{}, sql, args...) }

// abandon rolls back the open transaction, and reports whether there is one.
func (l *link) abandon() bool {
	const idle = 'I'
	open := l.conn.TxStatus() != idle
	if open {
		l.tell(`ROLLBACK`)
	}
	return open
}

// into is the request of a query that has one row.
func into(dest ...any) request { return request{each: func(r row) error { return r.Scan(dest...) }} }

// send sends what has gathered, and leaves the answers for the next flush.
func (l *link) send() error {
	l.syncs++
	l.extend()
	return l.pipe.Sync()
}

// extend gives the server more time. If that fails, so does the read or write that follows.
func (l *link) extend() { _ = l.conn.Conn().SetDeadline(time.Now().Add(answerTime)) }

// flush is one round trip.
func (l *link) flush(ctx context.Context) error {
	stop := context.AfterFunc(ctx, l.cut)
	err := l.send()
	for err == nil && l.syncs > 0 {
		err = l.receive()
	}
	if !stop() {
		return ctx.Err()
	}
	return err
}

func (l *link) receive() error {
	l.extend()
	result, err := l.pipe.GetResults()
	switch result := result.(type) {
	case *pgconn.PipelineSync:
		l.syncs--
	case *pgconn.ResultReader:
		if err == nil {
			err = l.read(result)
		}
	}
	return err
}

func (l *link) read(rows *pgconn.ResultReader) error {
	r := l.asked[0]
	l.asked = l.asked[1:]
	for r.each != nil && rows.NextRow() {
		if err := r.each(postgresRow(rows.Values())); err != nil {
			return err
		}
		l.extend()
	}
	tag, err := rows.Close()
	if r.changed != nil {
		*r.changed += tag.RowsAffected()
	}
	return err
}

// cut drops the connection at once, and so ends its transaction.
func (l *link) cut() { l.conn.Conn().Close() }

func encode(arg any) (value []byte, oid uint32) {
	switch v := arg.(type) {
	case string:
		return escape(v), oidText
	case []byte:
		return append([]byte{}, v...), oidBytea // nil would be NULL
	case int:
		return encode(int64(v))
	case int64:
		return binary.BigEndian.AppendUint64(nil, uint64(v)), oidInt8
	case float64:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v)), oidFloat8
	case bool:
		if v {
			return []byte{1}, oidBool
		}
		return []byte{0}, oidBool
	}
	panic(fmt.Sprintf("cannot bind a %T", arg))
}

// A postgresRow holds its values as the server prints them.
type postgresRow [][]byte

func (r postgresRow) Scan(dest ...any) (err error) {
	for i := 0; i < len(dest) && err == nil; i++ {
		switch value := string(r[i]); p := dest[i].(type) {
		case *string:
			*p = unescape(value)
		case *[]byte:
			*p, err = hex.DecodeString(strings.TrimPrefix(value, `\x`))
		case *int:
			*p, err = strconv.Atoi(value)
		case *int64:
			*p, err = strconv.ParseInt(value, 10, 64)
		case *float64:
			*p, err = strconv.ParseFloat(value, 64)
		case *bool:
			*p = value == "t"
		default:
			err = fmt.Errorf("cannot scan into a %T", p)
		}
	}
	return err
}

// PostgreSQL's text holds neither a NUL, which a note may, nor bytes outside UTF-8,
// which a path may. Each is stored as this mark and two hex digits, as is the mark itself.
const escapeMark = '\x01'

func escape(s string) []byte {
	out := make([]byte, 0, len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r <= escapeMark || r == utf8.RuneError && size == 1 {
			out = hex.AppendEncode(append(out, escapeMark), []byte{s[0]})
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return out
}

func unescape(s string) string {
	var out []byte
	for i := strings.IndexByte(s, escapeMark); i >= 0 && i+3 <= len(s); i = strings.IndexByte(s, escapeMark) {
		out, _ = hex.AppendDecode(append(out, s[:i]...), []byte(s[i+1:i+3]))
		s = s[i+3:]
	}
	return string(out) + s
}
