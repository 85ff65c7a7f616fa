package stats

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func influxAt(t *testing.T, handler http.HandlerFunc) *Influx {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	influx := NewInflux(InfluxOptions{URL: server.URL, Bucket: "gleaner"})
	return influx
}

func TestLittleOfAnAnswerIsRead(t *testing.T) {
	const flood = 64 << 20
	for name, start := range map[string]string{
		"text":    "HTTP/1.1 500 Oops\r\n\r\n",
		"JSON":    "HTTP/1.1 500 Oops\r\nContent-Type: application/json\r\n\r\n" + `{"message":"`,
		"headers": "HTTP/1.1 500 Oops\r\nA: ",
	} {
		sent := make(chan int, 1)
		influx := influxAt(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			total := 0
			if err == nil {
				defer func() { _ = conn.Close() }()
				_, err = io.WriteString(conn, start)
			}
			for chunk := strings.Repeat("x", 1<<16); err == nil && total < flood; total += len(chunk) {
				_, err = io.WriteString(conn, chunk)
			}
			sent <- total
		})
		influx.Add(sampleRecord(0))
		err := influx.flush(t.Context())
		if total := <-sent; err == nil || total == flood || len(err.Error()) > 2*maxAnswer ||
			len(influx.describe(err)) > 1000 ||
			influx.Points().Queued != 1 {
			t.Errorf("%s: it took %d bytes, counts %+v, and says %.200v", name, total, influx.Points(), err)
		}
	}
}

func TestALongRefusalStillDropsTheBadPoint(t *testing.T) {
	influx := influxAt(t, func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusBadRequest, "unable to parse "+strings.Repeat("x", 2*maxAnswer))
	})
	influx.Add(sampleRecord(0))
	if err := influx.flush(t.Context()); err != nil || influx.Points() != (Points{Dropped: 1}) {
		t.Errorf("got %.200v and %+v", err, influx.Points())
	}
}

func TestALoginPageFailsTheProbe(t *testing.T) {
	for _, open := range []string{"", "/ping"} {
		influx := influxAt(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == open {
				w.WriteHeader(http.StatusNoContent)
			} else if err := loginPage(w, r, ""); err != nil {
				t.Error(err)
			}
		})
		if writable, err := influx.Probe(
			t.Context(),
		); writable || err == nil ||
			!strings.Contains(err.Error(), "login page") {
			t.Errorf("with %q open: got %t and %v", open, writable, err)
		}
	}
}
