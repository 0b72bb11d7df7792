/* Sends and receives one message with its descriptors. */

#include "sandbox/channel.h"

#include "base/io.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

#define BODY_SIZE offsetof(cd_message, descriptor_count)

typedef union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * CD_MESSAGE_DESCRIPTORS)];
} rights;

int cd_channel_pair(int ends[2]) {
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
}

void cd_message_attach(cd_message *message, int fd) {
    if (fd >= 0 && message->descriptor_count < CD_MESSAGE_DESCRIPTORS)
        message->descriptors[message->descriptor_count++] = fd;
}

void cd_message_close(cd_message *message) {
    while (message->descriptor_count > 0)
        cd_close(&message->descriptors[--message->descriptor_count]);
}

int cd_channel_send(int channel, const cd_message *message, bool wait) {
    rights control = {0};
    struct iovec body = {(void *)message, BODY_SIZE};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    size_t size = sizeof(int) * (size_t)message->descriptor_count;
    if (size > 0) {
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(size);
        memcpy(CMSG_DATA(&control.header), message->descriptors, size);
    }
    while (sendmsg(channel, &packet, MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT)) < 0)
        if (errno != EINTR)
            return -1;
    return 0;
}

int cd_channel_receive(int channel, cd_message *message, bool wait) {
    rights control;
    struct iovec body = {message, BODY_SIZE};
    struct msghdr packet = {.msg_iov = &body,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t length;
    message->descriptor_count = 0;
    /* A peer that left with unread messages gives ECONNRESET once, ahead of its last words. */
    while ((length = recvmsg(channel, &packet, MSG_CMSG_CLOEXEC | (wait ? 0 : MSG_DONTWAIT))) < 0)
        if (errno != EINTR && errno != ECONNRESET)
            return -1;
    if (length == 0)
        return 0;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (header && header->cmsg_type == SCM_RIGHTS) {
        size_t size = header->cmsg_len - CMSG_LEN(0);
        memcpy(message->descriptors, CMSG_DATA(header), size);
        message->descriptor_count = (int)(size / sizeof(int));
    }
    if (length != (ssize_t)BODY_SIZE || (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC))) {
        cd_message_close(message);
        errno = packet.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
        return -1;
    }
    message->word[sizeof message->word - 1] = message->text[sizeof message->text - 1] = '\0';
    return 1;
}

bool cd_channel_is_stopped(int channel) {
    cd_message next;
    ssize_t length = recv(channel, &next, BODY_SIZE, MSG_PEEK | MSG_DONTWAIT);
    return length == 0 || (length == (ssize_t)BODY_SIZE && next.type == CD_MESSAGE_STOP);
}
