// Command bench is franz-go, behind the benchmark's commands that interop/README.md describes.
package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var input = bufio.NewScanner(os.Stdin)

type round struct {
	topic                     string
	partitions, records, size int
	options                   []kgo.Opt
}

func main() {
	// The live heap is so small that the default would collect after every few fetches.
	debug.SetGCPercent(400)
	for input.Scan() {
		f := strings.Split(input.Text(), "\t")
		r := round{f[1], number(f[2]), number(f[3]), number(f[4]), translate(f[5:])}
		switch f[0] {
		case "produce":
			produce(r)
		case "consume":
			consume(r)
		default:
			log.Fatal("no such command: ", f[0])
		}
		fmt.Println("closed")
	}
}

func awaitStart() {
	fmt.Println("ready")
	input.Scan()
}

// translate turns Java's settings into options, and refuses any that franz-go would not follow.
func translate(settings []string) (options []kgo.Opt) {
	for _, setting := range settings {
		switch setting {
		case "acks=all", "enable.idempotence=true", "max.in.flight.requests.per.connection=5",
			"check.crcs=true", "enable.auto.commit=false", "isolation.level=read_uncommitted",
			"send.buffer.bytes=-1", "receive.buffer.bytes=-1":
			// It does so anyway.
		case "compression.type=none":
			options = append(options, kgo.ProducerBatchCompression(kgo.NoCompression()))
		case "compression.type=lz4":
			options = append(options, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
		case "compression.type=zstd":
			// Its library has four levels, and says that the second is like zstd's third.
			options = append(options, kgo.ProducerBatchCompression(kgo.ZstdCompression().WithLevel(2)))
		case "compression.zstd.level=3":
		default:
			name, value, _ := strings.Cut(setting, "=")
			options = append(options, option(name, value))
		}
	}
	return options
}

func option(name, value string) kgo.Opt {
	switch name {
	case "bootstrap.servers":
		return kgo.SeedBrokers(value)
	case "batch.size":
		return kgo.ProducerBatchMaxBytes(int32(number(value)))
	case "linger.ms":
		return kgo.ProducerLinger(time.Duration(number(value)) * time.Millisecond)
	case "buffer.memory":
		return kgo.MaxBufferedBytes(number(value))
	case "max.request.size":
		return kgo.BrokerMaxWriteBytes(int32(number(value)))
	case "fetch.max.bytes":
		return kgo.FetchMaxBytes(int32(number(value)))
	case "max.partition.fetch.bytes":
		return kgo.FetchMaxPartitionBytes(int32(number(value)))
	case "fetch.max.wait.ms":
		return kgo.FetchMaxWait(time.Duration(number(value)) * time.Millisecond)
	}
	log.Fatal("no such setting: ", name, "=", value)
	return nil
}

func readValues(size int) (values [][]byte) {
	text, err := os.ReadFile(os.Args[1])
	check(err)
	for ; len(text) >= size; text = text[size:] {
		binary.BigEndian.PutUint64(text, uint64(len(values)))
		values = append(values, text[:size])
	}
	return values
}

// produce reuses each record once it is acknowledged, so that it makes no garbage of its own.
func produce(r round) {
	client, err := kgo.NewClient(append(r.options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(err)
	defer client.Close()
	values := readValues(r.size)
	pool := sync.Pool{New: func() any { return &kgo.Record{Topic: r.topic} }}
	var acknowledged atomic.Int64
	promise := func(record *kgo.Record, err error) {
		check(err)
		acknowledged.Add(1)
		pool.Put(record)
	}
	ctx := context.Background()
	for n := range r.records {
		record := pool.Get().(*kgo.Record)
		record.Value = values[n%len(values)]
		record.Partition, record.Timestamp = int32(n%r.partitions), time.Time{}
		client.Produce(ctx, record, promise)
		if n == 0 {
			check(client.Flush(ctx))
			awaitStart()
		}
	}
	check(client.Flush(ctx))
	fmt.Printf("done\t%d\n", acknowledged.Load())
}

func consume(r round) {
	client, err := kgo.NewClient(r.options...)
	check(err)
	defer client.Close()
	ctx := context.Background()
	check(client.Ping(ctx))
	offsets := map[int32]kgo.Offset{}
	for partition := range r.partitions {
		offsets[int32(partition)] = kgo.NewOffset().At(0)
	}
	awaitStart()
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: offsets})
	var count, bytes, sum int
	for count < r.records {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			for _, record := range partition.Records {
				count++
				bytes += len(record.Value)
				sum += int(binary.BigEndian.Uint64(record.Value))
			}
		})
	}
	fmt.Printf("done\t%d\t%d\t%d\n", count, bytes, sum)
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	check(err)
	return n
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
