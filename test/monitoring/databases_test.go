package monitoring

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func install(t *testing.T, tool tools.Tool) tools.Installed {
	nodetest.Require(t, node.Namespace) // The tools are the test node's.
	cache, err := tools.OpenCache(os.Stderr)
	must(t, err)
	installed, err := cache.Install(t.Context(), tool)
	must(t, err)
	return installed
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

// serve runs a server until the test ends, and waits until readyURL answers.
func serve(t *testing.T, readyURL, program string, args ...string) {
	var log bytes.Buffer
	server := exec.CommandContext(t.Context(), program, args...)
	server.Stderr, server.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, server.Start())
	ready := false
	t.Cleanup(func() {
		if err := server.Wait(); !ready {
			t.Logf("%s: %v\n%s", program, err, &log)
		}
	})
	for deadline := time.Now().Add(time.Minute); !ready; time.Sleep(50 * time.Millisecond) {
		_, err := ask(readyURL, nil)
		if ready = err == nil; !ready && time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// ask gets an address, or posts to it if there is something to send.
func ask(address string, send io.Reader) ([]byte, error) {
	var response *http.Response
	var err error
	if send == nil {
		response, err = http.Get(address)
	} else {
		response, err = http.Post(address, "application/x-www-form-urlencoded", send)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

// influxDB is the URL of a server with the default limits.
type influxDB string

func startInfluxDB(t *testing.T) influxDB {
	program, folder, address := install(t, tools.InfluxDB).Path("influxd"), t.TempDir(), freeAddress(t)
	config := filepath.Join(folder, "influxdb.toml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `reporting-disabled = true
bind-address = "127.0.0.1:0"
[meta]
dir = "%[1]s/meta"
[data]
dir = "%[1]s/data"
wal-dir = "%[1]s/wal"
[monitor]
store-enabled = false
[http]
bind-address = %[2]q
`, folder, address), 0o600))
	db := influxDB("http://" + address)
	serve(t, string(db)+"/ping", program, "run", "-config", config)
	_, err := db.query("CREATE DATABASE " + node.Database)
	must(t, err)
	return db
}

// write stores lines whose times are in ms.
func (db influxDB) write(lines string) error {
	_, err := ask(string(db)+"/write?precision=ms&db="+node.Database, strings.NewReader(lines))
	return err
}

// report sends records as one agent does.
func (db influxDB) report(t *testing.T, records []*stats.Record) {
	t.Helper()
	agent := stats.NewInflux(stats.InfluxOptions{URL: string(db), Bucket: node.Database})
	for _, record := range records {
		agent.Add(record)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	// Each run is one brief flush.
	for try := 0; agent.Points().Queued > 0 && agent.Points().Dropped == 0 && try < 30; try++ {
		agent.Run(stopped)
	}
	if points := agent.Points(); points.Queued > 0 || points.Dropped > 0 {
		t.Fatalf("InfluxDB did not take all points of %s: %+v", records[0].Node, points)
	}
}

func (db influxDB) query(influxQL string) ([]node.Row, error) {
	body, err := ask(string(db)+"/query", strings.NewReader(url.Values{"db": {node.Database}, "q": {influxQL}}.Encode()))
	if err != nil {
		return nil, err
	}
	var parsed struct {
		Results [1]struct {
			Error  string
			Series []struct {
				Tags    node.Row
				Columns []string
				Values  [][]json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(body, &parsed); err != nil {
		return nil, err
	} else if problem := parsed.Results[0].Error; problem != "" {
		return nil, errors.New(problem)
	}
	var rows []node.Row
	for _, series := range parsed.Results[0].Series {
		rows = append(rows, rowsOf(series.Tags, series.Columns, series.Values)...)
	}
	return rows, nil
}

// rowsOf leaves out the times, and the rows that hold nothing else.
func rowsOf(labels node.Row, columns []string, table [][]json.RawMessage) (rows []node.Row) {
	for _, values := range table {
		row := node.Row{}
		for i, value := range values {
			if text := strings.Trim(string(value), `"`); columns[i] != "time" && text != "null" && text != "NaN" {
				row[columns[i]] = text
			}
		}
		if len(row) > 0 {
			maps.Copy(row, labels)
			rows = append(rows, row)
		}
	}
	return rows
}

// prometheus is the URL of a server.
type prometheus string

// startPrometheus serves samples that are given as OpenMetrics.
func startPrometheus(t *testing.T, samples string) prometheus {
	installed, folder, address := install(t, tools.Prometheus), t.TempDir(), freeAddress(t)
	input, data := filepath.Join(folder, "samples"), filepath.Join(folder, "data")
	must(t, os.WriteFile(input, []byte(samples+"# EOF\n"), 0o600))
	backfill := exec.CommandContext(t.Context(), installed.Path("promtool"), "tsdb", "create-blocks-from",
		"--max-block-duration=200h", "openmetrics", input, data)
	if out, err := backfill.CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, out)
	}
	db := prometheus("http://" + address)
	serve(t, string(db)+"/-/ready", installed.Path("prometheus"), "--config.file="+os.DevNull,
		"--storage.tsdb.path="+data, "--web.listen-address="+address)
	return db
}

func (db prometheus) query(q Query, v View) ([]node.Row, error) {
	unix := func(at time.Time) []string { return []string{strconv.FormatInt(at.Unix(), 10)} }
	route, form := "query", url.Values{"query": {q.Text(v)}, "time": unix(v.To)}
	if step := q.Interval(v); q.OverTime {
		route, form = "query_range", url.Values{
			"query": {q.Text(v)}, "start": unix(v.From.Truncate(step)), "end": unix(v.To.Truncate(step)),
			"step": {fmt.Sprint(step.Seconds())},
		}
	}
	body, err := ask(string(db)+"/api/v1/"+route, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	var parsed struct {
		Data struct {
			Result []struct {
				Metric node.Row
				Value  []json.RawMessage
				Values [][]json.RawMessage
			}
		}
	}
	err = json.Unmarshal(body, &parsed)
	var rows []node.Row
	for _, series := range parsed.Data.Result {
		rows = append(rows, rowsOf(series.Metric, []string{"time", "value"}, append(series.Values, series.Value))...)
	}
	return rows, err
}
