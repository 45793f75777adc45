"""Which of the things that a message can carry are files for an agent."""

from telegram import Message

from daemon.chats.downloads import CANNOT_LISTEN, IS_NO_FILE, Media
from daemon.plugin import Refusal


def media_of(message: Message) -> Media:
    """For a message that carries something. Raises Refusal unless that is a file."""
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        return Media(largest.file_id, "photo.jpg", largest.file_size or 0)
    for file, unnamed in (
        (message.document, "file"),
        (message.video, "video.mp4"),
        (message.audio, "audio"),
    ):
        if file:
            return Media(file.file_id, file.file_name or unnamed, file.file_size or 0)
    if message.voice or message.video_note:
        raise Refusal(CANNOT_LISTEN)
    raise Refusal(IS_NO_FILE)
