// Command client is franz-go, behind the arguments and lines that interop/README.md describes.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

var assignors = map[string]kgo.GroupBalancer{
	"range":              kgo.RangeBalancer(),
	"cooperative-sticky": kgo.CooperativeStickyBalancer(),
	"server-uniform":     kgo.CooperativeStickyBalancer(),
	"server-range":       kgo.RangeBalancer(),
}

func main() {
	switch args := os.Args[1:]; args[0] {
	case "produce":
		produce(args[1], args[2])
	case "consume":
		consume(args[1], args[2], args[3], args[4], args[5:])
	default:
		log.Fatal("no such command: ", args[0])
	}
}

func produce(address, topic string) {
	byCodec := map[string][]*kgo.Record{}
	for line := range strings.Lines(string(must(io.ReadAll(os.Stdin)))) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		byCodec[f[0]] = append(byCodec[f[0]], &kgo.Record{
			Topic:     topic,
			Partition: int32(must(strconv.Atoi(f[1]))),
			Timestamp: time.UnixMilli(must(strconv.ParseInt(f[2], 10, 64))),
			Key:       parse(f[3]),
			Value:     parse(f[4]),
			Headers:   parseHeaders(f[5]),
		})
	}
	for codec, records := range byCodec {
		client := must(kgo.NewClient(
			kgo.SeedBrokers(address),
			kgo.ProducerBatchCompression(codecs[codec]),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
		))
		check(client.ProduceSync(context.Background(), records...).FirstErr())
		client.Close()
	}
}

func consume(address, topic, group, assignor string, instance []string) {
	options := []kgo.Opt{
		kgo.SeedBrokers(address),
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.Balancers(assignors[assignor]),
		kgo.AutoCommitInterval(200 * time.Millisecond),
		kgo.HeartbeatInterval(300 * time.Millisecond),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.OnPartitionsAssigned(announcer("assigned", topic)),
		kgo.OnPartitionsRevoked(announcer("revoked", topic)),
	}
	if strings.HasPrefix(assignor, "server-") {
		options = append(options, kgo.ServerSideBalancer())
	}
	if len(instance) > 0 {
		options = append(options, kgo.InstanceID(instance[0]))
	}
	client := must(kgo.NewClient(options...))
	running, stop := context.WithCancel(context.Background())
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		stop()
	}()
	for running.Err() == nil {
		fetches := client.PollFetches(running)
		fetches.EachRecord(printRecord)
		if running.Err() == nil {
			check(fetches.Err())
		}
	}
	check(client.CommitUncommittedOffsets(context.Background()))
	client.Close()
}

func announcer(event, topic string) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		fields := []string{event}
		for _, partition := range partitions[topic] {
			fields = append(fields, fmt.Sprint(partition))
		}
		fmt.Println(strings.Join(fields, "\t"))
	}
}

func printRecord(r *kgo.Record) {
	var headers []string
	for _, header := range r.Headers {
		if header.Value == nil {
			header.Value = []byte("NULL")
		}
		headers = append(headers, header.Key+"="+string(header.Value))
	}
	fmt.Printf("record\t%d\t%d\t%d\t%s\t%s\t%s\n", r.Partition, r.Offset, r.Timestamp.UnixMilli(),
		show(r.Key), show(r.Value), strings.Join(headers, ","))
}

func show(text []byte) string {
	if text == nil {
		return "-1:"
	}
	return fmt.Sprintf("%d:%s", len(text), text)
}

func parse(field string) []byte {
	if field == "-1:" {
		return nil
	}
	_, text, _ := strings.Cut(field, ":")
	return []byte(text)
}

func parseHeaders(field string) (headers []kgo.RecordHeader) {
	for pair := range strings.SplitSeq(field, ",") {
		switch name, text, found := strings.Cut(pair, "="); {
		case text == "NULL":
			headers = append(headers, kgo.RecordHeader{Key: name})
		case found:
			headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
		}
	}
	return headers
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
