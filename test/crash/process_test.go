//go:build unix

package crash_test

import (
	"context"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	patience = 90 * time.Second
	killed   = -1 // the exit code after a signal that was not caught
)

// process is one `culvert run`.
type process struct {
	*job
	cmd    *exec.Cmd
	output strings.Builder // complete, and safe to read, once done is closed
	done   chan struct{}
}

func (j *job) resume() *process { return j.launch("--resume") }

func (j *job) launch(flag string) *process {
	j.save()
	ctx, cancel := context.WithTimeout(j.t.Context(), patience)
	p := &process{job: j, cmd: exec.CommandContext(ctx, *binary, "run", j.file, flag, "--state-dir", j.stateDir), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(syscall.SIGQUIT) } // shows where it hangs
	p.cmd.WaitDelay = 5 * time.Second
	err := p.cmd.Start()
	go func() {
		_ = p.cmd.Wait() // the tests look at ProcessState
		cancel()
		close(p.done)
	}()
	must(j.t, err)
	parallelism, interval := j.parallelism, j.interval
	j.t.Cleanup(func() {
		if <-p.done; j.t.Failed() {
			j.t.Logf("run with parallelism %d and a checkpoint every %d ms: %s\n%s", parallelism, interval, p.cmd.ProcessState, &p.output)
		}
	})
	return p
}

// exits waits for the process, and expects its exit code and some words of its output.
func (p *process) exits(code int, words ...string) {
	p.t.Helper()
	if <-p.done; p.cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("the run ended with %s, want exit code %d", p.cmd.ProcessState, code)
	}
	for _, word := range words {
		if !strings.Contains(p.output.String(), word) {
			p.t.Fatalf("the run did not say %q", word)
		}
	}
}

// kill reports whether SIGKILL is what ended the process.
func (p *process) kill() bool {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// pass waits until a checkpoint has more than so many rows behind it.
func (p *process) pass(rows int64) {
	p.t.Helper()
	p.await("a checkpoint", func() bool {
		behind, _ := p.checkpointed()
		return behind > rows
	})
}

func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	for !holds() {
		select {
		case <-p.done:
			if !holds() {
				p.t.Fatalf("the run ended before %s", what)
			}
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// finish resumes the job at full speed, with another parallelism.
func (j *job) finish() {
	j.t.Helper()
	j.rowsPerSecond, j.parallelism = 0, j.parallelism%4+1
	j.resume().exits(0)
}

// killPartWay leaves the job unfinished, with rows in its target.
func (j *job) killPartWay() {
	j.t.Helper()
	p := j.resume()
	if p.pass(sourceRows / 10); !p.kill() {
		j.t.Fatal("the job ended before it could be killed")
	}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
