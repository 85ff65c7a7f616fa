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
	"net/url"
	"os"
	"regexp"
	"strings"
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
)

// InfluxOptions say where points go. For InfluxDB 1.8, Bucket is "database" or
// "database/retention-policy", and the token is "user:password".
type InfluxOptions struct {
	URL, Org, Bucket string
	// TokenFile is read before every flush, so that it can be rotated. It wins over Token.
	Token, TokenFile string
	// Logger is told when writes start to fail, and when they work again. Nil discards that.
	Logger *slog.Logger
}

// Influx writes records to InfluxDB from a bounded queue.
type Influx struct {
	options InfluxOptions
	client  *http.Client
	service influxhttp.Service
	writer  api.WriteAPIBlocking
	queue   queue
	names   nameAges

	// Owned by Run.
	token            string
	failing, refused bool
}

// NewInflux checks the options. It sends nothing before [Influx.Run].
func NewInflux(options InfluxOptions) (*Influx, error) {
	address, err := url.Parse(options.URL)
	switch { // The URL is not quoted: it may hold a password.
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, errors.New("the InfluxDB URL must look like http://influxdb:8086")
	case address.User != nil || address.RawQuery != "":
		return nil, errors.New("the InfluxDB URL must not hold credentials or a query: give user:password as the token")
	case options.Bucket == "":
		return nil, errors.New("the InfluxDB bucket is empty")
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	i := &Influx{options: options, client: newHTTPClient(), queue: queue{bound: queueBytes}}
	i.service = influxhttp.NewService(strings.TrimSuffix(options.URL, "/")+"/", "", influxhttp.DefaultOptions().SetHTTPDoer(checkedClient{i.client}))
	i.writer = api.NewWriteAPIBlocking(options.Org, options.Bucket, i.service, write.DefaultOptions().SetPrecision(time.Millisecond))
	return i, i.authorize()
}

// Add queues a record's points. It never waits for InfluxDB.
func (i *Influx) Add(record *Record) { i.queue.push(record.points(&i.names)...) }

// AddSettings queues a point of the settings measurement, with one string field for each setting.
func (i *Influx) AddSettings(node string, at time.Time, settings map[string]string) {
	if len(settings) > 0 { // A point needs a field.
		i.queue.push(settingsLine(node, at, settings))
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
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlush)
			defer cancel()
			if err := i.flush(last); err != nil {
				i.options.Logger.Warn("stopping with points unsent", "points", i.Points().Queued, "error", i.describe(err))
			}
			return
		}
		err := i.flush(ctx)
		switch {
		case err == nil && i.failing:
			i.options.Logger.Info("InfluxDB takes writes again", "dropped", i.Points().Dropped)
		case err != nil && !i.failing && ctx.Err() == nil:
			i.options.Logger.Warn("cannot write to InfluxDB; points are queued", "error", i.describe(err))
		}
		if i.failing = err != nil; !i.failing {
			retries = fresh
		}
		pause = retries.Step()
		if answer, ok := errors.AsType[*influxhttp.Error](err); ok {
			pause = max(pause, min(time.Duration(answer.RetryAfter)*time.Second, maxRetryAfter))
		}
	}
}

func (i *Influx) flush(ctx context.Context) error {
	if err := i.authorize(); err != nil {
		return err
	}
	for {
		batch := i.queue.take(batchPoints)
		if len(batch) == 0 {
			return nil
		}
		if done, err := i.send(ctx, batch); err != nil {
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
		return len(lines), nil
	case !blamesContent(err, len(lines)):
		return 0, err
	case len(lines) == 1:
		i.queue.count(0, 1)
		if !i.refused {
			i.refused = true
			i.options.Logger.Warn("InfluxDB refused a point; further ones are only counted", "error", i.describe(err))
		}
		return 1, nil
	}
	half := len(lines) / 2
	if done, err := i.send(ctx, lines[:half]); err != nil {
		return done, err
	}
	done, err := i.send(ctx, lines[half:])
	return half + done, err
}

// badData matches how InfluxDB words a bad point. Any other 400, as from a proxy, is an outage.
var badData = regexp.MustCompile(`(?i)partial write|pars(e|ing)|conflict|retention|invalid (field|column|tag|line)`)

func blamesContent(err error, lines int) bool {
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

func (i *Influx) authorize() error {
	token := i.options.Token
	if i.options.TokenFile != "" {
		text, err := os.ReadFile(i.options.TokenFile)
		// The Secret behind the file is optional, and may be made later.
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("read the InfluxDB token: %w", err)
		} else if err == nil {
			token = string(text)
		}
	}
	i.service.SetAuthorization("")
	if i.token = strings.TrimSpace(token); i.token != "" {
		i.service.SetAuthorization("Token " + i.token)
	}
	return nil
}

// describe words an error for the log: with the fix, and without the token if a server echoed it.
func (i *Influx) describe(err error) string {
	text := err.Error()
	if _, password, _ := strings.Cut(i.token, ":"); password != "" {
		text = strings.ReplaceAll(strings.ReplaceAll(text, i.token, "[token]"), password, "[token]")
	} else if i.token != "" {
		text = strings.ReplaceAll(text, i.token, "[token]")
	}
	text = excerpt.Of(text)
	if answer, ok := errors.AsType[*influxhttp.Error](err); ok {
		switch {
		case answer.StatusCode == http.StatusNotFound:
			text += fmt.Sprintf(" (create the bucket or database %q)", i.options.Bucket)
		case answer.StatusCode == http.StatusUnauthorized && i.token == "":
			text += " (no token is set, or its file is missing)"
		case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
			text += " (check the token)"
		}
	}
	return text
}
