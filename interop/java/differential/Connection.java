package differential;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import org.apache.kafka.common.message.RequestHeaderData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.MessageUtil;
import org.apache.kafka.common.requests.ResponseHeader;

/** One connection to a broker. Its closing is reported as a reply. */
final class Connection implements AutoCloseable {
  static final int PATIENCE_MS = 30_000;
  private static final int MAX_REPLY_BYTES = 64 << 20;

  private final Socket socket = new Socket();
  private int lastCorrelationId;
  String clientId = "differential";

  Connection(InetSocketAddress address) {
    try {
      socket.connect(address, PATIENCE_MS);
      socket.setSoTimeout(PATIENCE_MS);
      socket.setTcpNoDelay(true);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot connect to " + address, e);
    }
  }

  /** Sends a request, and returns its correlation id. */
  int send(ApiKeys api, short version, byte[] body) {
    var fields =
        new RequestHeaderData()
            .setRequestApiKey(api.id)
            .setRequestApiVersion(version)
            .setCorrelationId(++lastCorrelationId)
            .setClientId(clientId);
    var header = MessageUtil.toByteBufferAccessor(fields, api.requestHeaderVersion(version));
    int size = header.remaining() + body.length;
    write(ByteBuffer.allocate(4 + size).putInt(size).put(header.buffer()).put(body).array());
    return lastCorrelationId;
  }

  void write(byte[] bytes) {
    try {
      socket.getOutputStream().write(bytes);
    } catch (IOException e) {
      close();
    }
  }

  ObjectNode receive(ApiKeys api, short version, int correlationId) {
    try {
      DataInputStream in = new DataInputStream(socket.getInputStream());
      int size = in.readInt();
      if (size < 4 || size > MAX_REPLY_BYTES) {
        return giveUp("a frame of " + size + " bytes");
      }
      ByteBuffer frame = ByteBuffer.allocate(size);
      in.readFully(frame.array());
      var header = ResponseHeader.parse(frame, api.responseHeaderVersion(version));
      if (header.correlationId() != correlationId) {
        return giveUp("the reply to another request");
      }
      return Replies.decode(api, version, frame);
    } catch (SocketTimeoutException e) {
      return giveUp("silence");
    } catch (IOException e) {
      return giveUp("closed");
    }
  }

  /** The size of a frame that has no header, or -1 if the connection closes. */
  int receiveBare() {
    try {
      DataInputStream in = new DataInputStream(socket.getInputStream());
      return in.readNBytes(in.readInt()).length;
    } catch (IOException e) {
      return -1;
    }
  }

  private ObjectNode giveUp(String what) {
    close();
    return Replies.instead(what);
  }

  boolean isClosed() {
    return socket.isClosed();
  }

  @Override
  public void close() {
    try {
      socket.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
