package store

import "os"

// Scratch is a temporary file on this machine, which goes when it is closed.
type Scratch struct {
	*os.File
	named bool
}

// NewScratch creates one. Where the system allows, it has no name, so that a crash leaves nothing.
func NewScratch() (*Scratch, error) {
	f, err := os.CreateTemp("", "culvert-")
	if err != nil {
		return nil, err
	}
	return &Scratch{File: f, named: os.Remove(f.Name()) != nil}, nil
}

// Close deletes the file.
func (s *Scratch) Close() error {
	err := s.File.Close()
	if s.named {
		os.Remove(s.Name())
	}
	return err
}
