package stats

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// DefaultBucket is the bucket of options that name none.
const DefaultBucket = "gleaner"

// InfluxOptions say where points go. For InfluxDB 1.8, Bucket is "database" or
// "database/retention-policy", and the token is "user:password". All files are read before every flush.
type InfluxOptions struct {
	URL, Org, Bucket string
	// TokenFile wins over Token.
	Token, TokenFile string
	// Dir may hold the files url, org, bucket and token, as a mounted Secret does.
	// Each stands in for an option that is empty.
	Dir string
	// Logger is told when writes start to fail, and when they work again. Nil discards that.
	Logger *slog.Logger
}

// destination is the options, with what their files hold now. Without a URL there is none.
type destination struct{ url, org, bucket, token string }

// destination reads until a reading agrees with the last. The kubelet replaces a Secret's files all at once, and a
// reading across that moment could send one server another's token.
func (o InfluxOptions) destination(last destination) (destination, error) {
	for {
		now, err := o.read()
		if err != nil || now == last {
			return now, cmp.Or(err, now.check())
		}
		last = now
	}
}

func (o InfluxOptions) read() (_ destination, failed error) {
	file := func(path string) string {
		if path == "" {
			return ""
		}
		text, err := os.ReadFile(path)
		// The Secret and each of its keys are optional, and may be made later.
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			failed = fmt.Errorf("read InfluxDB's settings: %w", err)
		}
		// A value gets a line end from a file or from echo, and a byte order mark from some editors.
		return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	}
	or := func(option, key string) string {
		option = strings.TrimSpace(option)
		if option != "" || o.Dir == "" {
			return option
		}
		return file(filepath.Join(o.Dir, key))
	}
	d := destination{url: or(o.URL, "url")}
	if d.url != "" {
		d.org = or(o.Org, "org")
		d.bucket = cmp.Or(or(o.Bucket, "bucket"), DefaultBucket)
		d.token = cmp.Or(or(file(o.TokenFile), "token"), strings.TrimSpace(o.Token))
	}
	return d, failed
}

// check does not quote the URL: it may hold a password.
func (d destination) check() error {
	switch address, err := url.Parse(d.url); {
	case d.url == "":
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return errors.New("the InfluxDB URL must look like http://influxdb:8086")
	case address.User != nil || address.RawQuery != "":
		return errors.New("the InfluxDB URL must not hold credentials or a query: give user:password as the token")
	}
	return nil
}

// InfluxState says how the writes to InfluxDB go.
type InfluxState struct {
	// URL and Bucket are empty if the settings are of no use.
	URL    string `json:"url,omitempty"`
	Bucket string `json:"bucket,omitempty"`
	// Written is set once InfluxDB has taken points there.
	Written bool `json:"written"`
	// Problem says why points do not arrive.
	Problem string `json:"problem,omitempty"`
}

// InfluxFix says what to do about [InfluxState.Problem].
const InfluxFix = "start InfluxDB and let the agents reach it, or correct " +
	"the Secret gleaner-influx or the --influx flags. A changed Secret needs no restart"
