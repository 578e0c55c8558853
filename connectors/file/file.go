// Package file reads and writes files on disk, S3, HDFS and SFTP.
//
// There is one source and one sink. Where the files are kept is the business of
// internal/store, and what is in them that of internal/format.
package file

import (
	"errors"
	"reflect"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
	"github.com/culvert-data/culvert/internal/store/hdfs"
	"github.com/culvert-data/culvert/internal/store/local"
	"github.com/culvert-data/culvert/internal/store/s3"
	"github.com/culvert-data/culvert/internal/store/sftp"
)

// Definitions returns the source and the sink of LocalFile, S3File, HdfsFile and SftpFile.
func Definitions() []connector.Definition {
	inputs := new(inputRegister)
	return []connector.Definition{
		defineSource[localSource]("LocalFile", "on this machine", inputs), defineSink[localSink]("LocalFile", "on this machine", inputs),
		defineSource[s3Source]("S3File", "in an S3 bucket", inputs), defineSink[s3Sink]("S3File", "in an S3 bucket", inputs),
		defineSource[hdfsSource]("HdfsFile", "in HDFS", inputs), defineSink[hdfsSink]("HdfsFile", "in HDFS", inputs),
		defineSource[sftpSource]("SftpFile", "on an SFTP server", inputs), defineSink[sftpSink]("SftpFile", "on an SFTP server", inputs),
	}
}

// Go cannot embed a type parameter, so each store has its structs spelled out.
type (
	localTable struct {
		local.Options
		readOptions
	}
	s3Table struct {
		s3.Options
		readOptions
	}
	hdfsTable struct {
		hdfs.Options
		readOptions
	}
	sftpTable struct {
		sftp.Options
		readOptions
	}

	localSource struct {
		localTable
		tableList[localTable]
	}
	s3Source struct {
		s3Table
		tableList[s3Table]
	}
	hdfsSource struct {
		hdfsTable
		tableList[hdfsTable]
	}
	sftpSource struct {
		sftpTable
		tableList[sftpTable]
	}

	localSink struct {
		local.Options
		writeOptions
	}
	s3Sink struct {
		s3.Options
		writeOptions
	}
	hdfsSink struct {
		hdfs.Options
		writeOptions
	}
	sftpSink struct {
		sftp.Options
		writeOptions
	}
)

func (o localTable) parts() (store.Config, readOptions) { return o.Options, o.readOptions }
func (o s3Table) parts() (store.Config, readOptions)    { return o.Options, o.readOptions }
func (o hdfsTable) parts() (store.Config, readOptions)  { return o.Options, o.readOptions }
func (o sftpTable) parts() (store.Config, readOptions)  { return o.Options, o.readOptions }

func (o localSink) parts() (store.Config, writeOptions) { return o.Options, o.writeOptions }
func (o s3Sink) parts() (store.Config, writeOptions)    { return o.Options, o.writeOptions }
func (o hdfsSink) parts() (store.Config, writeOptions)  { return o.Options, o.writeOptions }
func (o sftpSink) parts() (store.Config, writeOptions)  { return o.Options, o.writeOptions }

type tableBlock interface {
	parts() (store.Config, readOptions)
}

type tableList[T tableBlock] struct {
	Tables []T `opt:"tables_configs" help:"Several tables, each a block of these same options. One that does not say how to reach the store uses the settings beside the list."`
}

func (l tableList[T]) entries() []tableBlock {
	blocks := make([]tableBlock, len(l.Tables))
	for i, t := range l.Tables {
		blocks[i] = t
	}
	return blocks
}

func defineSource[O interface {
	tableBlock
	entries() []tableBlock
}](name, where string, inputs *inputRegister) connector.Definition {
	return connector.DefineSource(name, "Reads files "+where+".", func(env connector.Env, o O) (connector.Source[split], error) {
		blocks := o.entries()
		shared, beside := o.parts()
		if len(blocks) == 0 {
			blocks = []tableBlock{o}
		} else {
			for _, option := range setOptions(beside) {
				env.Warn(option.name, option.name+" has no effect beside tables_configs; put it in each entry")
			}
		}
		s := &source{env: env, catalog: name, inputs: inputs}
		var problems []error
		for _, block := range blocks {
			config, options := block.parts()
			if len(setOptions(config)) == 0 {
				config = shared
			}
			f, err := newFeed(env, s.connectionTo(config, &problems), options)
			s.feeds, problems = append(s.feeds, f), append(problems, err)
		}
		return s, errors.Join(problems...)
	})
}

// connectionTo lets tables in one store share a connection.
func (s *source) connectionTo(config store.Config, problems *[]error) *connection {
	for _, c := range s.connections {
		if reflect.DeepEqual(c.Config, config) {
			return c
		}
	}
	*problems = append(*problems, config.Check(s.env.Warn))
	s.connections = append(s.connections, &connection{Config: config})
	return s.connections[len(s.connections)-1]
}

func defineSink[O interface {
	parts() (store.Config, writeOptions)
}](name, where string, inputs *inputRegister) connector.Definition {
	return connector.DefineSink(name, "Writes files "+where+", each row exactly once.", func(env connector.Env, o O) (connector.Sink, error) {
		config, options := o.parts()
		s, err := newSink(env, &connection{Config: config}, options, inputs)
		return s, errors.Join(config.Check(env.Warn), err)
	})
}
