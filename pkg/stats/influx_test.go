package stats

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// database is an InfluxDB without a network, so that it runs on synctest's clock.
type database struct {
	*Influx
	stop func()

	mu     sync.Mutex
	fault  fault
	stored []string
	log    strings.Builder
}

// fault may answer a request in place of the database. An error stands for no answer at all.
type fault func(w http.ResponseWriter, r *http.Request, body string) error

func (d *database) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	d.mu.Lock()
	fault := d.fault
	d.mu.Unlock()
	answer := httptest.NewRecorder()
	if fault != nil && err == nil {
		err = fault(answer, r, string(body))
	}
	if err != nil {
		return nil, err
	}
	if answer.Code == http.StatusOK && answer.Body.Len() == 0 {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.stored = append(d.stored, strings.Split(strings.TrimSpace(string(body)), "\n")...)
		answer.WriteHeader(http.StatusNoContent)
	}
	return answer.Result(), nil
}

func (d *database) set(f fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = f
}

// story runs a writer against a database. The test may read d's fields once it has called d.stop.
func story(t *testing.T, options InfluxOptions, f fault, test func(*testing.T, *database)) {
	synctest.Test(t, func(t *testing.T) {
		d := &database{fault: f}
		options.Logger = slog.New(slog.NewTextHandler(&d.log, nil))
		if options.Dir == "" {
			options.URL = "http://influx.invalid"
		}
		d.Influx = NewInflux(options)
		d.client.Transport = d
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { d.Run(ctx) })
		d.stop = func() { cancel(); running.Wait() }
		defer d.stop()
		test(t, d)
	})
}

func refuse(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = fmt.Fprintf(w, `{"code":"invalid","message":%q}`, message)
}

func answering(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ string) error {
		w.Header().Set("Location", "/login")
		refuse(w, code, http.StatusText(code))
		return nil
	}
}

func loginPage(w http.ResponseWriter, _ *http.Request, _ string) error {
	_, err := io.WriteString(w, "<html><form>Sign in</form></html>")
	return err
}

func hanging(_ http.ResponseWriter, r *http.Request, _ string) error {
	<-r.Context().Done()
	return r.Context().Err()
}

// addForTenMinutes adds a record each second, and returns their points. Every tenth has those of the pods.
func (d *database) addForTenMinutes(t *testing.T, pods int) (lines []string) {
	for second := range 600 {
		r := sampleRecord(0)
		if second%10 == 0 {
			r = sampleRecord(pods)
		}
		r.Time = time.Now()
		d.Add(r)
		if !time.Now().Equal(r.Time) {
			t.Fatal("Add waited")
		}
		lines = append(lines, r.lines()...)
		time.Sleep(time.Second)
	}
	return lines
}

func TestTenMinutesOfPointsArriveAfterAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		fault fault
		pods  int
		hint  string
	}{
		"away":    {func(http.ResponseWriter, *http.Request, string) error { return io.ErrUnexpectedEOF }, 250, "EOF"},
		"hanging": {hanging, 2, "cannot write"},
		"login":   {loginPage, 2, "login page"},
		"302":     {answering(302), 2, "Found"},
		"400":     {answering(400), 2, "Bad Request"},
		"401":     {answering(401), 2, "no token is set"},
		"404":     {answering(404), 2, "create the bucket"},
		"413":     {answering(413), 2, "Too Large"},
		"429":     {answering(429), 2, "Too Many"},
		"503":     {answering(503), 2, "Unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, InfluxOptions{}, c.fault, func(t *testing.T, d *database) {
				want := d.addForTenMinutes(t, c.pods)
				d.set(nil)
				time.Sleep(time.Minute)
				points := d.Points()
				d.stop()
				if !slices.Equal(d.stored, want) || points != (Points{Written: int64(len(want))}) {
					t.Errorf("%d of %d points arrived, counted as %+v", len(d.stored), len(want), points)
				}
				if log := d.log.String(); strings.Count(log, "\n") != 2 || !strings.Contains(log, c.hint) ||
					!strings.Contains(log, "takes writes again") {
					t.Errorf("want one line with %q, and one for the recovery:\n%s", c.hint, log)
				}
			})
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	busy := func(w http.ResponseWriter, _ *http.Request, _ string) error {
		w.Header().Set("Retry-After", "120")
		refuse(w, http.StatusTooManyRequests, "slow down")
		return nil
	}
	story(t, InfluxOptions{}, busy, func(t *testing.T, d *database) {
		d.Add(sampleRecord(0))
		time.Sleep(2 * flushInterval)
		d.set(nil)
		time.Sleep(109 * time.Second)
		if d.Points().Written != 0 {
			t.Fatal("tried again too soon")
		}
		time.Sleep(12 * time.Second)
		if d.Points().Written != 1 {
			t.Fatal("did not try again")
		}
	})
}

func TestPastTheBoundTheOldestGo(t *testing.T) {
	story(t, InfluxOptions{}, hanging, func(t *testing.T, d *database) {
		var lines []string
		d.queue.mu.Lock()
		d.queue.bound = 10 * len(sampleRecord(0).lines()[0])
		d.queue.mu.Unlock()
		for cycle := range int64(80) {
			r := sampleRecord(0)
			r.Cycle = 10 + cycle
			d.Add(r)
			lines = append(lines, r.lines()...)
			time.Sleep(time.Second)
		}
		time.Sleep(requestTimeout)
		d.set(nil)
		time.Sleep(time.Minute)
		d.stop()
		if !slices.Equal(d.stored, lines[70:]) || d.Points() != (Points{Written: 10, Dropped: 70}) {
			t.Errorf("counted %+v, and stored %q", d.Points(), d.stored)
		}
	})
}

func TestTheQueueHoldsLittleMoreMemoryThanItCounts(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	q, before := queue{bound: queueBytes}, heap()
	q.push(sampleRecord(10_000).lines()...)
	if held := heap() - before; held > q.bytes*3/2 {
		t.Errorf("%d bytes of points hold %d bytes", q.bytes, held)
	}
	runtime.KeepAlive(&q)
}

func TestARefusedBatchIsSplit(t *testing.T) {
	for code, dropped := range map[int]int64{
		http.StatusBadRequest: 1, http.StatusUnprocessableEntity: 1, http.StatusRequestEntityTooLarge: 0,
	} {
		picky := func(w http.ResponseWriter, _ *http.Request, body string) error {
			if dropped > 0 && strings.Contains(body, "-00037") || dropped == 0 && len(body) > 2000 {
				refuse(w, code, "partial write: field type conflict")
			}
			return nil
		}
		story(t, InfluxOptions{}, picky, func(t *testing.T, d *database) {
			d.Add(sampleRecord(99))
			time.Sleep(2 * flushInterval)
			d.stop()
			if d.Points() != (Points{Written: 100 - dropped, Dropped: dropped}) || len(d.stored) != int(100-dropped) {
				t.Errorf("%d: counted %+v, and stored %d", code, d.Points(), len(d.stored))
			}
		})
	}
}

func TestARotatedTokenIsUsedAndNeverLogged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	for _, old := range []string{"old-secret", "user:old-secret"} {
		must(t, os.WriteFile(file, []byte(old+"\n"), 0o600))
		echo := func(w http.ResponseWriter, r *http.Request, _ string) error {
			if got := r.Header.Get("Authorization"); got != "Token new-secret" {
				refuse(w, http.StatusUnauthorized, got+" has a wrong password: old-secret")
			}
			return nil
		}
		story(t, InfluxOptions{Token: "unused", TokenFile: file}, echo, func(t *testing.T, d *database) {
			d.Add(sampleRecord(0))
			time.Sleep(time.Minute)
			synctest.Wait()
			must(t, os.WriteFile(file, []byte("new-secret\r\n"), 0o600))
			time.Sleep(time.Minute)
			d.stop()
			if log := d.log.String(); len(d.stored) != 1 || strings.Contains(log, "secret") ||
				!strings.Contains(log, "check the token") {
				t.Errorf("stored %d points, and logged:\n%s", len(d.stored), log)
			}
		})
	}
}

func TestStoppingFlushesOnceMore(t *testing.T) {
	story(t, InfluxOptions{}, nil, func(t *testing.T, d *database) {
		d.AddSettings("node-1", time.Now(), nil) // A point without a field is not valid.
		d.AddSettings("node-1", time.Now(), map[string]string{"mode": "enforce"})
		d.stop()
		if len(d.stored) != 1 {
			t.Errorf("stored %q", d.stored)
		}
	})
	story(t, InfluxOptions{}, hanging, func(t *testing.T, d *database) {
		d.Add(sampleRecord(0))
		d.stop()
		if !strings.Contains(d.log.String(), `stopping with points unsent" points=1`) {
			t.Errorf("logged %q", d.log.String())
		}
	})
}

func TestBadOptionsAreRefusedWithoutQuotingTheURL(t *testing.T) {
	for url, want := range map[string]string{
		"influx.invalid:8086": "must look like", "http://u:secret@influx.invalid": "credentials",
		"http://influx.invalid?p=secret": "credentials", "http://u:secret@[": "must look like",
	} {
		if state := NewInflux(
			InfluxOptions{URL: url},
		).State(); !strings.Contains(state.Problem, want) ||
			strings.Contains(fmt.Sprint(state), "secret") {
			t.Errorf("%s: got %v, want %q", url, state, want)
		}
	}
}

func TestADrainedQueueKeepsNoMemory(t *testing.T) {
	q := queue{bound: queueBytes}
	q.push("a", "b", "c")
	q.push("d")
	q.take(4)
	if cap(q.lines) > 0 {
		t.Errorf("it keeps the array of its longest outage, with room for %d more lines", cap(q.lines))
	}
}
