package stats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/influxdata/influxdb-client-go/v2/api"
	influxhttp "github.com/influxdata/influxdb-client-go/v2/api/http"
	"github.com/influxdata/influxdb-client-go/v2/api/write"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/internal/excerpt"
)

const (
	// queueBytes holds half an hour of points from 250 pods.
	queueBytes     = 16 << 20
	batchPoints    = 2000
	flushInterval  = 5 * time.Second
	maxRetryDelay  = 30 * time.Second
	maxRetryAfter  = 5 * time.Minute
	requestTimeout = 10 * time.Second
	lastFlush      = 2 * time.Second
	// refusalShows bridges the flushes that hold no point of the refused kind.
	refusalShows = time.Minute
)

// Influx writes records to InfluxDB from a bounded queue.
type Influx struct {
	options InfluxOptions
	client  *http.Client
	queue   queue
	names   nameAges
	// capacity is the last that was queued.
	capacity *Capacity
	// state is nil while no URL is set. settings is the last point of that measurement.
	state    atomic.Pointer[InfluxState]
	settings atomic.Pointer[string]

	// Owned by Run.
	to               destination
	service          influxhttp.Service
	writer           api.WriteAPIBlocking
	written, failing bool
	// refusal is why a point was last refused, and refusedAt when.
	refusal   string
	refusedAt time.Time
}

// NewInflux sends nothing before [Influx.Run]. Settings of no use show in [Influx.State], and may be mended later.
func NewInflux(options InfluxOptions) *Influx {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	i := &Influx{options: options, client: newHTTPClient(), queue: queue{bound: queueBytes}}
	i.publish(i.connect())
	return i
}

// State returns nil while no URL is set, and of a nil Influx.
func (i *Influx) State() *InfluxState {
	if i == nil {
		return nil
	}
	return i.state.Load()
}

// Add queues a record's points, if a URL is set. It never waits for InfluxDB.
func (i *Influx) Add(record *Record) {
	if i.State() == nil {
		return
	}
	news := *record
	if news.Cluster.Capacity == i.capacity {
		news.Cluster.Capacity = nil
	}
	i.capacity = record.Cluster.Capacity
	i.queue.push(news.points(&i.names)...)
}

// AddSettings queues a point of the settings measurement, with one string field for each setting. Any
// later database gets it too.
func (i *Influx) AddSettings(node string, at time.Time, settings map[string]string) {
	if len(settings) == 0 { // A point needs a field.
		return
	}
	line := settingsLine(node, at, settings)
	i.settings.Store(&line)
	if i.State() != nil {
		i.queue.push(line)
	}
}

// Points returns the counts so far.
func (i *Influx) Points() Points { return i.queue.points() }

// Run sends queued points every few seconds until ctx ends, and then tries once more, briefly.
func (i *Influx) Run(ctx context.Context) {
	fresh := wait.Backoff{Duration: flushInterval, Factor: 2, Cap: maxRetryDelay, Steps: math.MaxInt}
	retries := fresh
	// The first wait is random, so that the agents of a cluster do not write in step.
	for pause := rand.N(flushInterval); ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			i.flushAtExit(context.WithoutCancel(ctx))
			return
		}
		err := i.flush(ctx)
		i.publish(err)
		switch {
		case err == nil && i.failing:
			i.options.Logger.Info("InfluxDB takes writes again", "dropped", i.Points().Dropped)
		case err != nil && !i.failing && ctx.Err() == nil:
			i.options.Logger.Warn("cannot write to InfluxDB; points are queued", "error", i.describe(err))
		}
		i.failing = err != nil
		if !i.failing {
			retries = fresh
		}
		pause = retries.Step()
		if answer, ok := errors.AsType[*influxhttp.Error](err); ok {
			asked := time.Duration(answer.RetryAfter) * time.Second
			pause = max(pause, min(asked, maxRetryAfter))
		}
	}
}

func (i *Influx) flushAtExit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastFlush)
	defer cancel()
	err := i.flush(ctx)
	if err != nil {
		i.options.Logger.Warn("stopping with points unsent", "points", i.Points().Queued, "error", i.describe(err))
	}
}

func (i *Influx) flush(ctx context.Context) error {
	if err := i.connect(); err != nil {
		return err
	}
	for {
		batch := i.queue.take(batchPoints)
		if len(batch) == 0 {
			return nil
		}
		if i.to.url == "" { // It was taken away while these waited.
			i.queue.count(0, len(batch))
			continue
		}
		done, err := i.send(ctx, batch)
		if err != nil {
			i.queue.putBack(batch[done:])
			return err
		}
	}
}

// send returns how many lines it is done with. It halves a batch that is refused for its content,
// until the bad point stands alone. Writing a point twice does no harm.
func (i *Influx) send(ctx context.Context, lines []string) (int, error) {
	err := i.writer.WriteRecord(ctx, lines...)
	switch {
	case err == nil:
		i.queue.count(len(lines), 0)
		i.written = true
		return len(lines), nil
	case !refusesContent(err, len(lines)):
		return 0, err
	case len(lines) == 1:
		i.queue.count(0, 1)
		if i.refusal == "" {
			i.options.Logger.Warn("InfluxDB refused a point; further ones are only counted", "error", i.describe(err))
		}
		i.refusal = i.describe(err)
		i.refusedAt = time.Now()
		return 1, nil
	}
	half := len(lines) / 2
	done, err := i.send(ctx, lines[:half])
	if err != nil {
		return done, err
	}
	done, err = i.send(ctx, lines[half:])
	return half + done, err
}

// badData matches how InfluxDB words a bad point. Any other 400, as from a proxy, is an outage.
var badData = regexp.MustCompile(`(?i)partial write|pars(e|ing)|conflict|retention|invalid (field|column|tag|line)`)

func refusesContent(err error, lines int) bool {
	answer, ok := errors.AsType[*influxhttp.Error](err)
	if !ok {
		return false
	}
	switch answer.StatusCode {
	case http.StatusRequestEntityTooLarge:
		return lines > 1 // No point of ours is too large by itself.
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return badData.MatchString(answer.Message)
	}
	return false
}

// connect follows the settings. What is queued goes to the database that they name now.
func (i *Influx) connect() error {
	to, err := i.options.destination(i.to)
	if err != nil {
		i.to = destination{}
		return err
	}
	if to == i.to {
		return nil
	}
	if to.url != i.to.url || to.org != i.to.org || to.bucket != i.to.bucket {
		i.written = false
		i.refusal = ""
		if line := i.settings.Load(); line != nil && to.url != "" {
			i.queue.push(*line)
		}
	}
	authorization := ""
	if to.token != "" {
		authorization = "Token " + to.token
	}
	i.to = to
	server := strings.TrimSuffix(to.url, "/") + "/"
	checked := influxhttp.DefaultOptions().SetHTTPDoer(checkedClient{i.client})
	i.service = influxhttp.NewService(server, authorization, checked)
	inMilliseconds := write.DefaultOptions().SetPrecision(time.Millisecond)
	i.writer = api.NewWriteAPIBlocking(to.org, to.bucket, i.service, inMilliseconds)
	return nil
}

// publish takes the outcome of a flush.
func (i *Influx) publish(err error) {
	state := &InfluxState{URL: i.to.url, Bucket: i.to.bucket, Written: i.written}
	switch {
	case err != nil:
		state.Problem = i.describe(err)
	case i.to.url == "":
		state = nil
	case i.refusal != "" && time.Since(i.refusedAt) < refusalShows:
		state.Problem = "some points are refused: " + i.refusal
	}
	i.state.Store(state)
}

// describe words an error for the log: with the fix, and without the token if a server echoed it.
func (i *Influx) describe(err error) string {
	text := err.Error()
	_, password, _ := strings.Cut(i.to.token, ":")
	for _, secret := range []string{i.to.token, password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[token]")
		}
	}
	text = excerpt.Of(text)
	if answer, ok := errors.AsType[*influxhttp.Error](err); ok {
		switch {
		case answer.StatusCode == http.StatusNotFound:
			text += fmt.Sprintf(" (create the bucket or database %q)", i.to.bucket)
		case answer.StatusCode == http.StatusUnauthorized && i.to.token == "":
			text += " (no token is set, or its file is missing)"
		case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
			text += " (check the token)"
		}
	}
	return text
}
