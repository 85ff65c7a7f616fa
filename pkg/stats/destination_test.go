package stats

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func writeSecret(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func TestOptionsWinOverTheFolderAndLineEndsAreDropped(t *testing.T) {
	dir := t.TempDir()
	writeSecret(
		t,
		dir,
		map[string]string{"url": "\ufeffhttp://a.invalid\n", "org": " ops\r\n", "token": "one\n", "other": "two"},
	)
	for want, options := range map[destination]InfluxOptions{
		{"http://a.invalid", "ops", "gleaner", "one"}: {Dir: dir, Token: "unused"},
		{"http://b.invalid", "ops", "mine", "two"}: {
			Dir: dir, URL: "http://b.invalid\n", Bucket: "mine\n", TokenFile: filepath.Join(dir, "other"),
		},
		{"http://b.invalid", "", "gleaner", "three"}: {
			Dir: filepath.Join(dir, "missing"), URL: "http://b.invalid", Token: "three",
		},
		{}: {Dir: filepath.Join(dir, "missing"), Token: "unused"},
	} {
		if got, err := options.destination(destination{}); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestASecretThatChangesWhileItIsReadSendsNoTokenAstray(t *testing.T) {
	dir := t.TempDir()
	writeSecret(t, dir, map[string]string{"url": "http://old.invalid", "token": "old"})
	org := filepath.Join(dir, "org")
	must(t, syscall.Mkfifo(org, 0o600)) // It stops the reader between the URL and the token.
	read := make(chan destination)
	go func() {
		got, _ := InfluxOptions{Dir: dir}.destination(destination{})
		read <- got
	}()
	pipe, err := os.OpenFile(org, os.O_WRONLY, 0)
	must(t, err)
	writeSecret(t, dir, map[string]string{"url": "http://new.invalid", "token": "new"})
	must(t, errors.Join(os.Remove(org), pipe.Close()))
	if got := <-read; got.url != "http://new.invalid" || got.token != "new" {
		t.Errorf("got %q", got)
	}
}

func TestAChangedSecretNeedsNoRestart(t *testing.T) {
	dir := t.TempDir()
	var sentTo []string
	answer := func(w http.ResponseWriter, r *http.Request, body string) error {
		if r.URL.Query().Get("bucket") == "missing" {
			refuse(w, http.StatusNotFound, "database not found")
		} else {
			sentTo = append(
				sentTo,
				fmt.Sprint(
					r.Host,
					" ",
					r.Header.Get("Authorization"),
					" ",
					strings.Count(body, "cpu_quota"),
					" ",
					strings.Contains(body, "settings"),
				),
			)
		}
		return nil
	}
	story(t, InfluxOptions{Dir: dir}, answer, func(t *testing.T, d *database) {
		d.AddSettings("node-1", time.Now(), map[string]string{"mode": "enforce"})
		for _, step := range []struct {
			files map[string]string
			want  string
		}{
			{nil, "<nil>"},
			{map[string]string{"url": "http://u:hunter2@a.invalid"}, "must not hold credentials"},
			{map[string]string{"url": "http://a.invalid", "bucket": "missing"}, `create the bucket or database "missing"`},
			{map[string]string{"bucket": "there", "token": "one"}, "&{http://a.invalid there true }"},
			{map[string]string{"url": "http://b.invalid", "token": "two"}, "&{http://b.invalid there true }"},
			{map[string]string{"url": ""}, "<nil>"},
		} {
			writeSecret(t, dir, step.files)
			d.Add(sampleRecord(0))
			time.Sleep(2 * maxRetryDelay)
			synctest.Wait()
			if !strings.Contains(fmt.Sprint(d.State()), step.want) || strings.Contains(fmt.Sprint(d.State()), "hunter2") {
				t.Errorf("after %q the state is %v, want %s", step.files, d.State(), step.want)
			}
		}
		// The points that waited are kept. Each database gets the settings, and only its own token.
		d.stop()
		if fmt.Sprint(sentTo) != "[a.invalid Token one 2 true b.invalid Token two 1 true]" || d.Points().Queued != 0 {
			t.Errorf("sent %q, and counted %+v", sentTo, d.Points())
		}
	})
}

func TestARefusedPointIsAProblemForAWhile(t *testing.T) {
	clash := func(w http.ResponseWriter, _ *http.Request, _ string) error {
		refuse(w, http.StatusBadRequest, "partial write: field type conflict")
		return nil
	}
	story(t, InfluxOptions{}, clash, func(t *testing.T, d *database) {
		d.Add(sampleRecord(0))
		time.Sleep(3 * flushInterval)
		if problem := d.State().Problem; !strings.Contains(problem, "some points are refused") ||
			!strings.Contains(problem, "field type conflict") {
			t.Errorf("the problem is %q", problem)
		}
		time.Sleep(refusalShows)
		if d.State().Problem != "" {
			t.Errorf("later it is %q", d.State().Problem)
		}
	})
}
