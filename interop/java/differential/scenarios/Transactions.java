package differential.scenarios;

import static differential.scenarios.Steps.*;
import static org.apache.kafka.common.protocol.ApiKeys.*;

import differential.Batch;
import differential.Reply;
import differential.Session;
import java.util.function.Predicate;
import org.apache.kafka.common.Uuid;

/** What a broker says to the clients of transactions and share groups. */
final class Transactions {
  private Transactions() {}

  static void run(Session s) {
    createTopic(s, "$t", 1);
    // A broker that has these coordinators starts them on first use.
    Predicate<Reply> transactions = reply -> reply.isOk() || !s.serves(END_TXN);
    Predicate<Reply> shares = reply -> reply.isOk() || !s.serves(SHARE_FETCH);
    String find = "{keyType: %d, coordinatorKeys: ['%s']}";
    s.until("find a transaction's coordinator", transactions, FIND_COORDINATOR, find, 1, "$x");
    String shareKey = "$g:" + new Uuid(1, 1) + ":0";
    s.until("find a share's coordinator", shares, FIND_COORDINATOR, find, 2, shareKey);

    Batch batch = Batch.of("a").from(Idempotence.newProducer(s), 0, 0).attributes(0x10);
    s.until("start a transactional producer", transactions, INIT_PRODUCER_ID,
        "{transactionalId: '$x', transactionTimeoutMs: 60000}");
    s.send("produce in a transaction of another producer", PRODUCE, """
        {transactionalId: '$x', acks: -1, timeoutMs: 30000,
         topicData: [{name: '$t', partitionData: [{records: '%s'}]}]}""", batch);
    produce(s, "a transactional batch without a transactional id", "$t", 0, batch);
    fetchAll(s, "nothing was stored", "$t").ok();
  }
}
